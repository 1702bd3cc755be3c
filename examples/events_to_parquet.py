"""Lands order events from a connector as Parquet: flattened, deduplicated and partitioned by day.

    python examples/events_to_parquet.py OUTPUT_FOLDER

Running it again replaces the days that it has events for, and keeps the others.
"""

import json
import sys
from collections.abc import Iterator

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition
from pyspark.sql.types import StructType

import sumber

EVENT = """
    id bigint, version int, placed timestamp,
    customer struct<name: string, city: string>,
    items array<struct<sku: string, quantity: int, price: decimal(8, 2)>>
"""


def fetch_page(page: int) -> Iterator[str]:
    """Stands in for an API whose pages overlap: a later page has newer versions of some orders."""
    for order in range(page * 4, page * 4 + 6):
        items = [{"sku": "tea", "quantity": page + 1, "price": 2.5}]
        if order % 2:
            items.append({"sku": "cup", "quantity": 1, "price": 7})
        event = {
            "id": order,
            "version": page,
            "placed": f"2024-03-{10 + order // 5}T09:30:00Z",
            "customer": {"name": f"Customer {order}", "city": "Bandung"},
            "items": items,
        }
        yield json.dumps(event)


class EventReader(DataSourceReader):
    def partitions(self) -> list[InputPartition]:
        return [InputPartition(page) for page in range(3)]

    def read(self, partition: InputPartition) -> Iterator[tuple[str]]:
        return ((body,) for body in fetch_page(partition.value))


class OrderEvents(DataSource):
    def schema(self) -> str:
        return "body string"

    def reader(self, schema: StructType) -> EventReader:
        return EventReader()


def order_lines(events: DataFrame) -> DataFrame:
    """A row for each item of each order's newest version."""
    orders = events.select(F.from_json("body", EVENT).alias("order")).select("order.*")
    newest_first = Window.partitionBy("id").orderBy(F.desc("version"))
    return (
        orders.withColumn("rank", F.row_number().over(newest_first))
        .filter("rank = 1")
        .withColumn("item", F.explode("items"))
        .select("id", "version", "customer.city", "item.*", F.to_date("placed").alias("day"))
    )


def main(output: str) -> None:
    with sumber.session({"spark.sql.session.timeZone": "UTC"}) as spark:
        spark.dataSource.register(OrderEvents)
        lines = order_lines(spark.read.format("OrderEvents").load())
        writer = lines.write.mode("overwrite").option("partitionOverwriteMode", "dynamic")
        writer.partitionBy("day").parquet(output)

        revenue = F.sum(F.col("quantity") * F.col("price")).alias("revenue")
        spark.read.parquet(output).groupBy("day").agg(revenue).orderBy("day").show()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
