"""`with session:` stops the session at the end, as in classic PySpark.

The Spark Connect session has this only from 4.3.
"""

from typing import Any

from pyspark.sql.connect.session import SparkSession


def install() -> None:
    session_class: Any = SparkSession
    if not hasattr(session_class, "__enter__"):
        session_class.__enter__ = lambda self: self
        session_class.__exit__ = lambda self, *_: self.stop()
