"""Planning a batch read, and reading a partition of a batch or a stream."""

import pickle
from collections.abc import Iterable, Mapping
from typing import Any

from pyspark.sql import datasource
from pyspark.sql.datasource import DataSourceReader, InputPartition

from sumber._host.errors import wrong_type
from sumber._host.pickling import dump_partitions, dumps, load_partition, load_schema
from sumber._native import Io, Refusal

# PySpark 4.0 has no filters, and so no reader there can take one.
_DEFAULT_PUSH_FILTERS = getattr(DataSourceReader, "pushFilters", None)


class Planner:
    """Takes one reader through its planning hooks."""

    def __init__(self, source: bytes, schema: str, pushdown: bool) -> None:
        self._reader: Any = pickle.loads(source).reader(load_schema(schema))
        if not isinstance(self._reader, DataSourceReader):
            raise wrong_type("an instance of DataSourceReader", self._reader)
        self._takes_filters = _DEFAULT_PUSH_FILTERS is not None and (
            getattr(self._reader.pushFilters, "__func__", None) is not _DEFAULT_PUSH_FILTERS
        )
        if self._takes_filters and not pushdown:
            raise Refusal(
                "DATA_SOURCE_PUSHDOWN_DISABLED",
                f"{type(self._reader).__name__} implements pushFilters(), but the setting "
                "spark.sql.python.filterPushdown.enabled is false. Set it to true.",
            )

    def push_filters(self, encoded: list[list[Any] | None]) -> list[bool]:
        """For each filter, whether the reader takes it over. None is one that cannot be offered."""
        if not (self._takes_filters and any(encoded)):
            return [False] * len(encoded)
        filters = [each and _filter(*each) for each in encoded]
        offered = {id(each): each for each in filters if each is not None}
        answer = self._reader.pushFilters(list(offered.values()))
        if not isinstance(answer, Iterable):
            raise wrong_type("'pushFilters' to return the filters that it does not apply", answer)
        declined = {id(each): each for each in answer}
        if extraneous := [each for key, each in declined.items() if key not in offered]:
            raise Refusal(
                "DATA_SOURCE_EXTRANEOUS_FILTERS",
                f"{type(self._reader).__name__}.pushFilters() returned {extraneous}, which it was "
                f"not given. Return some of the very objects in {list(offered.values())}.",
            )
        return [each is not None and id(each) not in declined for each in filters]

    def push_limit(self, limit: int) -> None:
        if hasattr(type(self._reader), "pushLimit"):
            self._reader.pushLimit(limit)

    def prune_columns(self, required: str) -> bool:
        prunes = hasattr(type(self._reader), "pruneColumns")
        if prunes:
            self._reader.pruneColumns(load_schema(required))
        return prunes

    def partitions(self) -> tuple[bytes, bytes, list[bytes]]:
        """The reader for the tasks, and the partitions as `dump_partitions` gives them."""
        reader, self._reader = self._reader, None
        # As in Spark, tasks do not see what `partitions` stores on the reader.
        copy = dumps(reader)
        try:
            answer = reader.partitions()
        except NotImplementedError:
            answer = []
        return copy, *dump_partitions(list_partitions(answer) or [InputPartition(None)])


def list_partitions(answer: object) -> list[object]:
    """The API's first draft lets any iterable hold any values."""
    if not isinstance(answer, Iterable) or isinstance(answer, (str, bytes, Mapping)):
        raise wrong_type("'partitions' to return a list", answer)
    return list(answer)


def _filter(name: str, *arguments: Any) -> object:
    first, *rest = arguments
    return getattr(datasource, name)(_filter(*first) if name == "Not" else tuple(first), *rest)


def read(io: Io, reader: bytes, shared: bytes, partition: bytes) -> None:
    io.emit(check_rows(pickle.loads(reader).read(load_partition(shared, partition))))


def check_rows(rows: object) -> Iterable[object]:
    if not isinstance(rows, Iterable):
        raise Refusal(
            "DATA_SOURCE_INVALID_RETURN_TYPE",
            f"Expected 'read' to give an iterator of rows, but got '{type(rows).__name__}'.",
        )
    return rows
