"""Taking a writer through the commit protocol. This writes for real."""

import datetime
import decimal
from typing import Any

import pyarrow
from pyspark.sql import datasource, types
from pyspark.sql.datasource import DataSourceStreamWriter, DataSourceWriter, WriterCommitMessage

from sumber import _native
from sumber._check import state
from sumber._check.findings import Breach, HookFailed, brief
from sumber._check.subject import Subject
from sumber._check.task import describe, enter_task, freeze, thaw

ROWS_WRITTEN = 10

_STAND_INS: dict[type, object] = {
    types.BooleanType: True,
    types.IntegralType: 1,
    types.DecimalType: decimal.Decimal(0),
    types.FractionalType: 1.5,
    types.StringType: "a",
    types.BinaryType: b"a",
    types.DateType: datetime.date(2024, 1, 2),
    types.TimestampType: datetime.datetime(2024, 1, 2, tzinfo=datetime.UTC),
    types.ArrayType: [],
    types.MapType: {},
}


def check_writers(subject: Subject) -> bool:
    kinds = ("writer", DataSourceWriter), ("streamWriter", DataSourceStreamWriter)
    return any([subject.attempt(_Protocol(*kind).check) for kind in kinds])  # noqa: C419


class _Protocol:
    def __init__(self, hook: str, base: type) -> None:
        self._hook, self._base = hook, base
        self._streaming = base is DataSourceStreamWriter

    def check(self, subject: Subject) -> bool:
        """Commits a full and an empty task, and then aborts beside a task that failed."""
        writer = subject.make(self._hook, self._base, False)
        if writer is None:
            return False
        rows: list[Any] = subject.rows[:ROWS_WRITTEN] or [_stand_in(subject.schema)]
        frozen = freeze(writer)
        messages = [self._write(subject, frozen, part) for part in (rows, [])]
        self._conclude(subject, frozen, "commit", messages, 0)
        frozen = freeze(subject.make(self._hook, self._base, False))
        self._conclude(subject, frozen, "abort", [self._write(subject, frozen, rows), None], 1)
        return True

    def _write(self, subject: Subject, writer: bytes, rows: list[Any]) -> object:
        try:
            frozen, changed = subject.task.call(write_copy, writer, rows, subject.schema.json())
        except HookFailed as failure:
            if rows:
                raise
            message = "write() failed on a partition without rows, which any write may have"
            raise Breach("commit", f"{message}:\n{failure}") from None
        for hook in ("commit", "abort"):
            if relied := state.relied_on(changed, thaw(writer), hook):
                raise Breach(
                    "state",
                    f"write() changes {state.names(relied)} on its own copy of the writer, and "
                    f"{hook}() reads it on another, which never sees that. Return it in the "
                    "commit message.",
                )
        message = thaw(frozen)
        if message is None and self._streaming:
            subject.warn("portability", "write() gave None. Spark needs a WriterCommitMessage.")
        elif not isinstance(message, WriterCommitMessage):
            raise Breach("commit", f"write() gave {brief(message)}. Return a WriterCommitMessage.")
        return message

    def _conclude(
        self, subject: Subject, writer: bytes, hook: str, messages: list[object], batch_id: int
    ) -> None:
        copy = subject.make(self._hook, self._base, False) if self._streaming else thaw(writer)
        try:
            getattr(copy, hook)(messages, *([batch_id] if self._streaming else []))
        except Exception as error:  # noqa: BLE001
            advice = " A task that failed has None in its place." if hook == "abort" else ""
            message = f"{hook}({brief(messages)}) failed.{advice}\n{describe(error)}"
            raise Breach("commit", message) from None


def write_copy(writer: bytes, rows: list[Any], schema: str) -> tuple[bytes, dict[str, bool]]:
    """Runs in the task process."""
    copy = thaw(writer)
    before, batches = state.snapshot(copy), list(_native.Converter(iter(rows), schema))
    arrow_writers = [name for name in vars(datasource) if name.endswith("ArrowWriter")]
    takes_arrow = any(isinstance(copy, getattr(datasource, name)) for name in arrow_writers)
    given = (
        map(pyarrow.record_batch, batches)
        if takes_arrow
        else (r for b in batches for r in b.rows())
    )
    with enter_task():
        return freeze(copy.write(given)), state.changes(before, copy)


def _stand_in(data_type: types.DataType) -> object:
    """A value of the type, for a connector that has no rows of its own to be written."""
    if isinstance(data_type, types.StructType):
        return tuple(_stand_in(field.dataType) for field in data_type)
    return next((value for kind, value in _STAND_INS.items() if isinstance(data_type, kind)), None)
