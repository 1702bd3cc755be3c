"""Checking a stream reader's offsets, and that a range can be read again."""

import inspect
import json
from collections.abc import Iterator
from types import GeneratorType
from typing import Any

from pyspark.sql.datasource import DataSourceStreamReader, SimpleDataSourceStreamReader

from sumber._check import state
from sumber._check.findings import Breach, brief
from sumber._check.reading import Scan
from sumber._check.sampling import Sample, contrast, take
from sumber._check.subject import Subject
from sumber._check.task import describe

BATCHES = 3


def check_stream(subject: Subject) -> bool:
    if reader := subject.make("streamReader", DataSourceStreamReader):
        try:
            _check_partitioned(subject, reader)
        finally:
            reader.stop()
    elif reader := subject.make("simpleStreamReader", SimpleDataSourceStreamReader):
        _check_simple(subject, reader)
    return reader is not None


def _stored(offset: object, hook: str) -> str:
    """The offset as a checkpoint holds it."""
    advice = "Build offsets of strings, numbers, lists, and dicts with string keys."
    try:
        text = json.dumps(offset, allow_nan=False)
    except (TypeError, ValueError) as error:
        message = f"{hook}() gave the offset {brief(offset)}, which is no JSON: {error}."
        raise Breach("offset", f"{message} {advice}") from None
    if json.loads(text) != offset:
        message = f"{hook}() gave the offset {brief(offset)}, which comes back from JSON as"
        raise Breach("offset", f"{message} {brief(json.loads(text))}. {advice}")
    return text


def _stuck(offset: str, sample: Sample) -> Breach:
    return Breach(
        "offset",
        f"The reader gave {len(sample.rows)} rows, such as {brief(sample.rows[0])}, while its "
        f"offset stayed at {offset}. They would be lost or repeated. Advance the offset past every "
        "row, and give no rows for a range that starts where it ends.",
    )


def _check_partitioned(subject: Subject, reader: Any) -> None:
    def span(scan: Scan, start: str, end: str) -> Scan:
        return scan.planned(scan.reader.partitions(json.loads(start), json.loads(end)))

    def after_restart(start: str, end: str) -> Sample:
        fresh = subject.make("streamReader", DataSourceStreamReader)
        try:
            return span(Scan.of(subject, fresh), start, end).sample()
        finally:
            fresh.stop()

    run = Scan.of(subject, reader)
    takes_limit = bool(inspect.signature(reader.latestOffset).parameters)
    start = _stored(reader.initialOffset(), "initialOffset")
    for _ in range(BATCHES):
        arguments = (json.loads(start), reader.getDefaultReadLimit()) if takes_limit else ()
        end = _stored(reader.latestOffset(*arguments), "latestOffset")
        if end == start:
            break
        scan = span(run, start, end)
        sample = scan.total(scan.checked_parts())
        subject.rows = subject.rows or sample.rows
        for hook in ("latestOffset", "partitions", "commit"):
            if relied := state.relied_on(sample.changed, reader, hook):
                raise Breach(
                    "state",
                    f"read() changes {state.names(relied)} on its own copy of the reader, and "
                    f"{hook}() reads it on the original, which never sees that. Work out the "
                    "position from the offsets.",
                )
        _compare(subject, sample, start, end, lambda s=start, e=end: after_restart(s, e))
        _commit(subject, reader, end)
        start = end
    if (idle := span(run, start, start).sample()).rows:
        raise _stuck(start, idle)


def _check_simple(subject: Subject, reader: Any) -> None:
    run = Scan.of(subject, reader)
    start = _stored(reader.initialOffset(), "initialOffset")
    for _ in range(BATCHES):
        given = json.loads(start)
        answer = reader.read(given)
        if not (isinstance(answer, (tuple, list)) and len(answer) == 2):
            message = f"read() gave a {type(answer).__name__}. Return the rows and the end offset."
            raise Breach("offset", message)
        end = _stored(answer[1], "read")
        sample = take(answer[0], subject.schema, subject.request.rows)
        subject.rows = subject.rows or sample.rows
        for rule, message in [*sample.warnings, *_on_spark(answer[0], given != json.loads(start))]:
            subject.warn(rule, message)
        if end == start:
            if sample.rows:
                raise _stuck(start, sample)
            return
        between = json.loads(start), json.loads(end)
        _compare(
            subject, sample, start, end, lambda b=between: run.on_copy("readBetweenOffsets", b)
        )
        _commit(subject, reader, end)
        start = end


def _on_spark(rows: object, start_changed: bool) -> Iterator[tuple[Any, str]]:
    if isinstance(rows, GeneratorType) or not isinstance(rows, Iterator):
        kind = type(rows).__name__
        yield "portability", f"read() gave its rows as a {kind}. Spark needs iter(a_list)."
    if start_changed:
        yield "portability", "read() changed its start offset. Spark needs a new dict for the end."


def _compare(subject: Subject, first: Sample, start: str, end: str, again: Any) -> None:
    try:
        how = contrast(first, again())
    except Breach:
        raise
    except Exception as error:  # noqa: BLE001
        how = f"rows, and then this failure:\n{describe(error)}\n"
    if how:
        raise Breach(
            "replay",
            f"After a crash, a new reader reads the range from {start} to {end} again (a simple "
            f"one through readBetweenOffsets). That gave {how}. Make the rows of a range depend "
            "on its offsets alone.",
        )


def _commit(subject: Subject, reader: Any, end: str) -> None:
    if subject.request.allow_commit:
        try:
            reader.commit(json.loads(end))
        except Exception as error:  # noqa: BLE001
            message = f"The reader's commit({end}) failed, which would end the query"
            raise Breach("commit", f"{message}:\n{describe(error)}") from None
