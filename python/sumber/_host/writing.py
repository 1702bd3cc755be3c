"""Batch writers, stream writers and `foreach`."""

import pickle
from typing import Any

from pyspark.sql import datasource
from pyspark.sql.datasource import DataSourceStreamWriter, DataSourceWriter, WriterCommitMessage
from pyspark.taskcontext import TaskContext

from sumber._host import inputs, sources
from sumber._host.errors import wrong_type
from sumber._host.pickling import dumps, load_schema
from sumber._native import Io

# The pickled class, the options, the schema, and whether to overwrite.
Destination = tuple[bytes, sources.Options, str, bool]

# PySpark 4.0 lacks the second.
_ARROW_WRITERS = tuple(
    getattr(datasource, name)
    for name in ("DataSourceArrowWriter", "DataSourceStreamArrowWriter")
    if hasattr(datasource, name)
)


def _make(destination: Destination, hook: str, base: type) -> Any:
    pickled_class, options, schema, overwrite = destination
    writer = getattr(sources.create(pickled_class, options), hook)(load_schema(schema), overwrite)
    if not isinstance(writer, base):
        raise wrong_type(f"an instance of {base.__name__}", writer)
    return writer


def plan(destination: Destination) -> bytes:
    return dumps(_make(destination, "writer", DataSourceWriter))


def plan_batch(destination: Destination) -> bytes:
    return dumps(_make(destination, "streamWriter", DataSourceStreamWriter))


def write(io: Io, pickled_writer: bytes, streaming: bool) -> bytes:
    writer = pickle.loads(pickled_writer)
    takes_arrow = isinstance(writer, _ARROW_WRITERS)
    message = writer.write(inputs.record_batches(io) if takes_arrow else inputs.rows(io))
    if not (isinstance(message, WriterCommitMessage) or (streaming and message is None)):
        raise wrong_type("'write' to return a WriterCommitMessage", message)
    return dumps(message)


def conclude(pickled_writer: bytes, hook: str, messages: list[bytes | None]) -> None:
    """Call `commit` or `abort`."""
    getattr(pickle.loads(pickled_writer), hook)(_load(messages))


def conclude_batch(
    destination: Destination, hook: str, messages: list[bytes | None], batch_id: int
) -> None:
    """Call `commit` or `abort` on a new stream writer, as Spark does."""
    writer = _make(destination, "streamWriter", DataSourceStreamWriter)
    getattr(writer, hook)(_load(messages), batch_id)


def _load(messages: list[bytes | None]) -> list[object]:
    return [message and pickle.loads(message) for message in messages]


def foreach(io: Io, command: bytes) -> None:
    """The client has wrapped the user's function, or `open`, `process` and `close`, in one."""
    process, *_ = pickle.loads(command)
    task = TaskContext.get()
    process(task and task.partitionId(), inputs.rows(io))
