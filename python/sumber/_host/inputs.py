"""The input of a task, in the forms that hooks take it."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from pyspark.sql.types import Row

from sumber._native import Batch, Io


def batches(io: Io) -> Iterator[Batch]:
    return iter(io.receive, None)


def rows(io: Io) -> Iterator[Row]:
    return chain.from_iterable(map(Batch.rows, batches(io)))


def record_batches(io: Io) -> Iterator[Any]:
    # Only a worker that needs pyarrow should pay for importing it.
    import pyarrow

    return map(pyarrow.record_batch, batches(io))
