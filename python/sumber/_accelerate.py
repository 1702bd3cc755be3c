"""Rust's conversion of rows, inside the workers of Spark itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sumber._arguments import connector_name
from sumber._session import require_pyspark

if TYPE_CHECKING:
    from pyspark.sql.datasource import DataSource


def accelerate(source: type[DataSource], /) -> type[DataSource]:
    """A connector with the name and the behaviour of `source`, that Spark reads faster.

    Its readers give Arrow batches in place of rows. Sumber must be installed on Spark's workers.
    """
    require_pyspark()
    from pyspark import cloudpickle

    from sumber import _accelerated

    name = connector_name(source)
    if issubclass(source, _accelerated.Accelerated):
        return source
    cloudpickle.register_pickle_by_value(_accelerated)
    members = {"__doc__": source.__doc__, "_plain_class": source, "_name": name}
    return type(source.__name__, (_accelerated.Accelerated,), members)
