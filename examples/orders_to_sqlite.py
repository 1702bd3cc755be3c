"""Reads a paged HTTP API, filters and shows the orders, and writes them to SQLite.

The two connectors are plain PySpark. Only the line `sumber.session()` names Sumber.
"""

import json
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from pyspark.sql import Row
from pyspark.sql.datasource import (
    DataSource,
    DataSourceReader,
    DataSourceWriter,
    EqualTo,
    Filter,
    InputPartition,
    WriterCommitMessage,
)
from pyspark.sql.types import StructType

import sumber


class Orders(DataSource):
    @classmethod
    def name(cls) -> str:
        return "orders"

    def schema(self) -> str:
        return "id INT, region STRING, total DECIMAL(8,2)"

    def reader(self, schema: StructType) -> DataSourceReader:
        return OrdersReader(self.options["host"])


class OrdersReader(DataSourceReader):
    """One partition for each page. The API filters by region, and the engine does the rest."""

    def __init__(self, host: str) -> None:
        self.host = host
        self.query: dict[str, str] = {}

    def pushFilters(self, filters: list[Filter]) -> Iterator[Filter]:
        for each in filters:
            if isinstance(each, EqualTo) and each.attribute == ("region",) and not self.query:
                self.query = {"region": each.value}
            else:
                yield each

    def partitions(self) -> list[InputPartition]:
        return [InputPartition(page) for page in range(self.fetch(0)["pages"])]

    def read(self, partition: InputPartition) -> Iterator[tuple[int, str, Decimal]]:
        for order in self.fetch(partition.value)["orders"]:
            yield order["id"], order["region"], Decimal(order["total"])

    def fetch(self, page: int) -> Any:
        with closing(HTTPConnection(self.host, timeout=30)) as connection:
            connection.request("GET", "/orders?" + urlencode({**self.query, "page": page}))
            return json.load(connection.getresponse())


class OrderBook(DataSource):
    @classmethod
    def name(cls) -> str:
        return "order_book"

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceWriter:
        return OrderBookWriter(self.options["path"], overwrite)


@dataclass
class Staged(WriterCommitMessage):
    rows: list[tuple[int, str, str]]


class OrderBookWriter(DataSourceWriter):
    """Tasks hand their rows to `commit`, which stores all of them in one transaction."""

    def __init__(self, path: str, overwrite: bool) -> None:
        self.path, self.overwrite = path, overwrite

    def write(self, iterator: Iterator[Row]) -> Staged:
        return Staged([(row.id, row.region, str(row.total)) for row in iterator])

    def commit(self, messages: list[Any]) -> None:
        with closing(sqlite3.connect(self.path)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS orders (id, region, total)")
            if self.overwrite:
                database.execute("DELETE FROM orders")
            for message in messages:
                database.executemany("INSERT INTO orders VALUES (?, ?, ?)", message.rows)


class Shop(BaseHTTPRequestHandler):
    """Stands in for the API: 1,000 orders, 100 to a page."""

    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        orders = [
            {"id": n, "region": ("asia", "eu", "us")[n % 3], "total": f"{n * 37 % 500}.50"}
            for n in range(1000)
        ]
        orders = [o for o in orders if query.get("region") in (None, o["region"])]
        pages = [orders[start : start + 100] for start in range(0, len(orders) or 1, 100)]
        self.send_response(200)
        self.end_headers()
        answer = {"pages": len(pages), "orders": pages[int(query["page"])]}
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def running_shop() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def main() -> None:
    spark = sumber.session()
    spark.dataSource.register(Orders)
    spark.dataSource.register(OrderBook)

    with running_shop() as host, tempfile.TemporaryDirectory() as folder:
        orders = spark.read.format("orders").option("host", host).load()
        large = orders.filter("region = 'eu' AND total > 450")
        large.show(5)

        path = Path(folder, "orders.db")
        large.write.format("order_book").mode("append").save(str(path))
        with closing(sqlite3.connect(path)) as database:
            (count,) = database.execute("SELECT count(*) FROM orders").fetchone()
        print(f"{count} orders are in SQLite.")


if __name__ == "__main__":
    main()
