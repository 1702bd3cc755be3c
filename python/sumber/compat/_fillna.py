"""`fillna({"day": "2024-01-01"})` fills that column whatever its type, as in classic PySpark.

The client sends a dict of one entry just as it sends `fillna("2024-01-01", "day")`, which fills
only a string column. Given twice, the entry can only be a dict's.
"""

import functools
from typing import Any

from pyspark.sql.connect.dataframe import DataFrame

from sumber._client import is_ours


def install() -> None:
    frame_class: Any = DataFrame
    stock = frame_class.fillna

    @functools.wraps(stock)
    def fillna(self: DataFrame, value: object, subset: object = None) -> Any:
        filled = stock(self, value, subset)
        if isinstance(value, dict) and len(value) == 1 and is_ours(self.sparkSession.client):
            filled._plan.cols *= 2
            filled._plan.values *= 2
        return filled

    frame_class.fillna = fillna
