"""Registers a connector whose `name` is an instance method or property, as in the API's draft.

The client calls `name()` on the class.
"""

from typing import Any

from pyspark.sql.connect import plan
from pyspark.sql.connect.client import SparkConnectClient
from pyspark.sql.connect.utils import get_python_ver
from pyspark.sql.datasource import DataSource

from sumber._client import is_ours
from sumber.compat.draft import format_name


def install() -> None:
    client_class: Any = SparkConnectClient
    stock = client_class.register_data_source

    def register_data_source(self: SparkConnectClient, dataSource: type[DataSource]) -> None:
        if not is_ours(self):
            stock(self, dataSource)
            return
        pickled = plan.PythonDataSource(dataSource, get_python_ver())
        named = plan.CommonInlineUserDefinedDataSource(format_name(dataSource), pickled)
        request = self._execute_plan_request_with_metadata()
        request.plan.command.register_data_source.CopyFrom(named.to_data_source_proto(self))
        self._execute(request)

    client_class.register_data_source = register_data_source
