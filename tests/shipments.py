"""One connector with nested, decimal and timestamp columns, for every engine to read and write."""

import datetime as dt
import json
import os
import sys
import time
import uuid
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from pyspark import TaskContext, cloudpickle
from pyspark.sql import Row
from pyspark.sql.datasource import (
    DataSource,
    DataSourceReader,
    DataSourceWriter,
    InputPartition,
    WriterCommitMessage,
)

# The workers of Spark and Ray cannot import the tests.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

SCHEMA = (
    "id BIGINT NOT NULL, price DECIMAL(12,2), sent TIMESTAMP, due DATE, seen TIMESTAMP_NTZ, "
    "buyer STRUCT<name: STRING, age: INT>, items ARRAY<STRUCT<sku: STRING, cost: DECIMAL(6,3)>>, "
    "tags MAP<STRING, STRING>"
)
START = dt.datetime(2024, 3, 30, 23, 59, 59, 999_999, tzinfo=dt.timezone(dt.timedelta(hours=2)))


def shipment(n):
    if n % 7 == 6:
        return (n, *[None] * 7)
    sent = START + dt.timedelta(hours=n, microseconds=n)
    return (
        n,
        Decimal(n * 1001 - 5000).scaleb(-2),
        sent,
        sent.date(),
        sent.replace(tzinfo=None),
        {"name": f"Zoë {n}", "age": None if n % 3 else n},
        [{"sku": f"s{k}", "cost": Decimal(k).scaleb(-3)} for k in range(n % 4)],
        {f"k{k}": None if k else "東京" for k in range(n % 3)},
    )


def expected(rows=40):
    names = ["id", "price", "sent", "due", "seen", "buyer", "items", "tags"]
    return [dict(zip(names, shipment(n))) for n in range(rows)]


def comparable(rows):
    """Rows as `expected` gives them, from any engine's spelling of structs, maps and instants."""
    rows = [row.asDict(True) if isinstance(row, Row) else dict(row) for row in rows]
    for row in rows:
        row["sent"] = row["sent"] and row["sent"].astimezone(dt.UTC)
        if isinstance(row["tags"], list):
            pairs = (pair.values() if isinstance(pair, dict) else pair for pair in row["tags"])
            row["tags"] = dict(pairs)
    return sorted(rows, key=lambda row: row["id"])


class Shipments(DataSource):
    """The option `fail` is a message to raise at row 25, and `pids` a folder to sign in."""

    @classmethod
    def name(cls):
        return "shipments"

    def schema(self):
        return SCHEMA

    def reader(self, schema):
        return ShipmentReader(self.options)


class ShipmentReader(DataSourceReader):
    def __init__(self, options):
        self.options = options

    def partitions(self):
        rows = int(self.options.get("rows", 40))
        return [InputPartition(range(rows * k // 4, rows * (k + 1) // 4)) for k in range(4)]

    def read(self, partition):
        if "pids" in self.options:
            meet_another_process(Path(self.options["pids"]))
        for n in partition.value:
            if n == 25 and "fail" in self.options:
                raise RuntimeError(self.options["fail"])
            yield shipment(n)


def meet_another_process(folder):
    (folder / str(os.getpid())).touch()
    deadline = time.monotonic() + 120
    while len(list(folder.iterdir())) < 2:
        assert time.monotonic() < deadline, "no second process ran a task"
        time.sleep(0.01)


@dataclass
class Receipt(WriterCommitMessage):
    partition: int
    ids: list


class Ledger(DataSource):
    """A sink that saves each of its calls in the folder `path`. `fail` and `crash` name an id."""

    def writer(self, schema, overwrite):
        return LedgerWriter(self.options, schema, overwrite)


class LedgerWriter(DataSourceWriter):
    def __init__(self, options, schema, overwrite):
        self.options, self.schema, self.overwrite = options, schema, overwrite

    def log(self, hook, **facts):
        (Path(self.options["path"]) / f"{hook}-{uuid.uuid4()}").write_text(json.dumps(facts))

    def write(self, rows):
        partition, ids = TaskContext.get().partitionId(), []
        self.log("write", partition=partition)
        for row in rows:
            if str(row.id) == self.options.get("fail"):
                raise RuntimeError(f"the ledger refuses {row.id}")
            if str(row.id) == self.options.get("crash"):
                os._exit(1)
            ids.append(row.id)
        return Receipt(partition, ids)

    def commit(self, messages):
        ids = [n for message in messages for n in message.ids]
        self.log("commit", ids=ids, overwrite=self.overwrite, schema=self.schema.simpleString())

    def abort(self, messages):
        self.log("abort", partitions=[message and message.partition for message in messages])


def calls(folder, hook):
    return [json.loads(file.read_text()) for file in folder.glob(f"{hook}-*")]
