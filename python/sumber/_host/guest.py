"""The tasks of a connector, in a worker of another engine."""

import pickle
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow
from pyspark.errors import PySparkRuntimeError

from sumber._host import reading, tasks, writing
from sumber._host.pickling import load_partition
from sumber._native import Converter, Inlet, Refusal
from sumber.compat import ddl, draft


def arrow_schema(schema: str) -> Any:
    """The Arrow schema that Spark gives the columns with this JSON."""
    return pyarrow.record_batch(Converter((), schema).empty()).schema


@contextmanager
def hooks(place: str) -> Iterator[None]:
    """Around calls of a connector: a breach of the contract becomes PySpark's exception."""
    ddl.install()
    draft.install()
    try:
        yield
    except Refusal as refusal:
        condition, text = refusal.args
        raise PySparkRuntimeError(f"[{condition}] {place}: {text}") from None


@contextmanager
def _task(name: str, index: int) -> Iterator[None]:
    # Connectors put the attempt's id in file names, and no process here counts the attempts.
    tasks.in_process(tasks.context((0, index, secrets.randbits(63), [])))
    try:
        with hooks(f"{name}, partition {index}"):
            yield
    finally:
        tasks.in_process(None)


def read(
    name: str, index: int, schema: str, reader: bytes, shared: bytes, partition: bytes
) -> Iterator[Any]:
    """The record batches of one of the partitions that `reading.Planner` gave."""
    with _task(name, index):
        rows = reading.check_rows(pickle.loads(reader).read(load_partition(shared, partition)))
        yield from map(pyarrow.record_batch, Converter(rows, schema))


def write(name: str, index: int, schema: str, writer: bytes, table: Any) -> bytes:
    """The commit message for the rows of an Arrow table."""
    with _task(name, index):
        inlet: Any = Inlet(table, schema)
        return writing.write(inlet, writer, False)
