"""A stream of numbers that forgets what is committed, and the queries that the tests run on it.

Everything that outlives a process is in one folder, the world: the feed's `size`, what it has
`forgotten`, the `checkpoint` and the sink's `out`.
"""

import json
import shutil
import time
from pathlib import Path

from pyspark.sql.datasource import (
    DataSource,
    DataSourceStreamReader,
    DataSourceStreamWriter,
    InputPartition,
    SimpleDataSourceStreamReader,
    WriterCommitMessage,
)

READERS = ("old", "limited", "simple")
KINDS = (*READERS, "totals")
STEP = 3


class World:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.checkpoint, self.out = self.folder / "checkpoint", self.folder / "out"

    def get(self, name, default=0):
        path = self.folder / name
        return json.loads(path.read_text()) if path.exists() else default

    def put(self, name, value):
        self.folder.mkdir(exist_ok=True)
        (self.folder / f".{name}").write_text(json.dumps(value))
        (self.folder / f".{name}").replace(self.folder / name)

    def step(self, name):
        """Keeps the world as a crash at this moment would leave it, if a test collects those."""
        crashes = self.folder.with_name("crashes")
        if crashes.exists():
            shutil.copytree(self.folder, crashes / f"{time.monotonic_ns()}-{name}")

    def rows(self, start, end):
        assert start == end or start >= self.get("forgotten"), "these rows were committed"
        self.step("read")
        for n in range(start, end):
            if n == self.get("hang-at", None):
                self.put("hanging", True)
                time.sleep(600)
            yield (n,)
        self.step("have-read")

    def logged(self, log):
        names = (path.name for path in (self.checkpoint / log).glob("[0-9]*"))
        return sorted(int(name) for name in names)


class Hooks:
    def __init__(self, world):
        self.world = world

    def initialOffset(self):
        self.world.step("initial")
        return {"n": 0}

    def next_end(self, start, step=STEP):
        self.world.step("poll")
        return {"n": min(self.world.get("size"), start + step)}

    def commit(self, end):
        self.world.step("commit")
        self.world.put("forgotten", end["n"])
        self.world.step("have-committed")


class Old(Hooks, DataSourceStreamReader):
    """Learns where it stands from partitions(), as connectors for Spark 4.0 must."""

    at = 0

    def latestOffset(self):
        return self.next_end(self.at)

    def partitions(self, start, end):
        self.world.step("partitions")
        self.at = end["n"]
        return [InputPartition((start["n"], end["n"]))]

    def read(self, partition):
        return self.world.rows(*partition.value)


class Limited(Old):
    def latestOffset(self, start, limit):
        return self.next_end(start["n"])


class Simple(Hooks, SimpleDataSourceStreamReader):
    def read(self, start):
        end = self.next_end(start["n"])
        return iter(list(self.readBetweenOffsets(start, end))), end

    def readBetweenOffsets(self, start, end):
        return self.world.rows(start["n"], end["n"])


class Totals(DataSourceStreamWriter):
    """Replaces one file with each batch."""

    def __init__(self, world):
        self.world = world

    def write(self, iterator):
        message = WriterCommitMessage()
        message.rows = [list(row) for row in iterator]
        return message

    def commit(self, messages, batchId):
        self.world.step("publish")
        self.world.put("totals", sorted(row for message in messages for row in message.rows))
        self.world.step("have-published")


class Feed(DataSource):
    def schema(self):
        return "n long"

    def streamReader(self, schema):
        reader = {"old": Old, "limited": Limited}.get(self.options["reader"])
        return reader(World(self.options["world"])) if reader else super().streamReader(schema)

    def simpleStreamReader(self, schema):
        return Simple(World(self.options["world"]))

    def streamWriter(self, schema, overwrite):
        return Totals(World(self.options["world"]))


def numbers(spark, world, reader="limited"):
    spark.dataSource.register(Feed)
    return spark.readStream.load(format="Feed", world=str(world.folder), reader=reader)


def start(spark, world, kind):
    """Each kind of reader goes into Parquet files, and an aggregate into the file `totals`."""
    if kind == "totals":
        keyed = numbers(spark, world).selectExpr("n % 2 AS parity", "n")
        stream = keyed.groupBy("parity").sum("n").writeStream.outputMode("complete")
        stream = stream.format("Feed").option("world", str(world.folder))
    else:
        stream = numbers(spark, world, kind).writeStream.option("path", str(world.out))
    return stream.option("checkpointLocation", str(world.checkpoint)).start()


def drain(query):
    try:
        query.processAllAvailable()
    finally:
        query.stop()
    return query


def assert_each_row_once(spark, world, kind):
    size = world.get("size")
    if kind == "totals":
        assert world.get("totals") == [[p, sum(range(p, size, 2))] for p in (0, 1)]
    else:
        found = sorted(row.n for row in spark.read.parquet(str(world.out)).collect())
        assert found == list(range(size))
