"""Keeps a SQLite table in step with a change feed. Kill it at any moment and run it again.

    python examples/change_feed.py FOLDER

The feed is a small HTTP service on this machine that stands for a real one: `GET /changes?after=N`
gives the next deposits. Adding a deposit twice would be wrong, so the sink stores each batch's id
in the same transaction as its rows, and ignores a batch that it has.
"""

import json
import sqlite3
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit
from urllib.request import ProxyHandler, build_opener

from pyspark.sql import Row
from pyspark.sql.datasource import (
    DataSource,
    DataSourceStreamWriter,
    SimpleDataSourceStreamReader,
    WriterCommitMessage,
)
from pyspark.sql.types import StructType

import sumber

DEPOSITS = [(n, f"account-{n % 3}", n % 100) for n in range(1, 2001)]
PAGE = 20

Offset = dict[str, int]


class Changes(DataSource):
    def schema(self) -> str:
        return "sequence LONG, account STRING, cents LONG"

    def simpleStreamReader(self, schema: StructType) -> "ChangesReader":
        return ChangesReader(self.options["url"])


@dataclass
class ChangesReader(SimpleDataSourceStreamReader):
    url: str

    def initialOffset(self) -> Offset:
        return {"after": 0}

    def read(self, start: Offset) -> tuple[Iterator[tuple[Any, ...]], Offset]:
        rows = self.fetch(start["after"], PAGE)
        return iter(rows), {"after": rows[-1][0]} if rows else start

    def readBetweenOffsets(self, start: Offset, end: Offset) -> Iterator[tuple[Any, ...]]:
        return iter(self.fetch(start["after"], end["after"] - start["after"]))

    def fetch(self, after: int, limit: int) -> list[tuple[Any, ...]]:
        direct = build_opener(ProxyHandler({}))
        with direct.open(f"{self.url}/changes?after={after}&limit={limit}") as response:
            return [tuple(row) for row in json.load(response)]


class Balances(DataSource):
    def streamWriter(self, schema: StructType, overwrite: bool) -> "BalancesWriter":
        return BalancesWriter(self.options["path"])


@dataclass
class Deposits(WriterCommitMessage):
    rows: list[tuple[str, int]]


@dataclass
class BalancesWriter(DataSourceStreamWriter):
    path: str

    def write(self, iterator: Iterator[Row]) -> Deposits:
        return Deposits([(row.account, row.cents) for row in iterator])

    def commit(self, messages: Sequence[Any], batchId: int) -> None:
        with closing(sqlite3.connect(self.path)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS balances (account PRIMARY KEY, cents)")
            database.execute("CREATE TABLE IF NOT EXISTS batches (id INTEGER PRIMARY KEY)")
            if database.execute("INSERT OR IGNORE INTO batches VALUES (?)", [batchId]).rowcount:
                database.executemany(
                    "INSERT INTO balances VALUES (?, ?)"
                    " ON CONFLICT DO UPDATE SET cents = cents + excluded.cents",
                    [row for message in messages for row in message.rows],
                )


class FeedHandler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        query = parse_qs(urlsplit(self.path).query)
        after, limit = int(query["after"][0]), int(query["limit"][0])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(DEPOSITS[after : after + limit]).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def main(folder: Path) -> None:
    feed = HTTPServer(("127.0.0.1", 0), FeedHandler)
    threading.Thread(target=feed.serve_forever, daemon=True).start()

    spark = sumber.session()
    spark.dataSource.register(Changes)
    spark.dataSource.register(Balances)
    changes = spark.readStream.load(format="Changes", url=f"http://127.0.0.1:{feed.server_port}")
    query = (
        changes.where("cents > 0")
        .writeStream.format("Balances")
        .option("checkpointLocation", str(folder / "checkpoint"))
        .start(str(folder / "bank.db"))
    )
    query.processAllAvailable()
    query.stop()

    with closing(sqlite3.connect(folder / "bank.db")) as database:
        for account, cents in database.execute("SELECT * FROM balances ORDER BY account"):
            print(account, cents)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
