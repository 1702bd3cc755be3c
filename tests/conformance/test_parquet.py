"""Parquet files from other writers, and schemas that differ from the files'."""

from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import Row
from pyspark.sql.types import StructType

from test_files import check


@pytest.fixture
def save(tmp_path):
    def write(columns, name="a", **options):
        pq.write_table(pa.table(columns), tmp_path / name, **options)
        return str(tmp_path)

    return write


def test_int96_outside_the_range_of_nanoseconds(spark, save):
    times = [datetime.fromisoformat(t) for t in ("1600-01-01", "9999-12-31 23:59:59.999999")]
    path = save({"at": [times]}, use_deprecated_int96_timestamps=True)
    check(spark.read.parquet(path), "at:array<timestamp>", [(times,)])


def test_nanoseconds_are_refused(spark, save):
    with pytest.raises(Exception, match="PARQUET_TYPE_ILLEGAL"):
        spark.read.parquet(save({"at": pa.array([1], pa.timestamp("ns"))})).collect()


def test_nested_fields_are_found_by_name_in_any_case(spark, save):
    item = {"Qty": 1, "note": "x"}
    by_key = pa.array([[("k", item)], None], pa.map_(pa.string(), pa.array([item]).type))
    path = save({"one": [item, None], "other": [item, None], "all": [[item], None], "m": by_key})
    wanted = "struct<absent:int,qty:bigint>"
    schema = f"M:map<string,{wanted}>,ALL:array<{wanted}>,one:{wanted},other:struct<absent:int>"
    df = spark.read.schema(StructType.fromDDL(f"struct<{schema}>")).parquet(path)
    found = Row(absent=None, qty=1)
    check(df, schema, [({"k": found}, [found], (None, 1), (None,)), (None,) * 4])


def test_types_are_widened(spark, save):
    small, price = pa.array([300], pa.int32()), pa.array([Decimal("1.25")], pa.decimal128(5, 2))
    path = save(
        {"a": small, "b": small, "c": small, "d": price, "e": [date(2020, 1, 1)], "f": [b"x"]}
    )
    schema = "a:bigint,b:double,c:decimal(12,2),d:decimal(7,3),e:timestamp_ntz,f:string"
    midnight = datetime.fromisoformat("2020-01-01")
    row = (300, 300.0, Decimal("300.00"), Decimal("1.250"), midnight, "x")
    check(spark.read.schema(StructType.fromDDL(f"struct<{schema}>")).parquet(path), schema, [row])


@pytest.mark.parametrize("wanted", ["int", "double", "string", "decimal(10,0)"])
def test_types_are_not_narrowed(spark, save, wanted):
    with pytest.raises(Exception, match=r"PARQUET_COLUMN_DATA_TYPE_MISMATCH.*/a\b"):
        spark.read.schema(f"n {wanted}").parquet(save({"n": [300]})).collect()


def test_the_first_file_gives_the_schema_unless_they_are_merged(spark, save):
    save({"b": [3], "s": [{"y": 4}]}, "2")
    path = save({"a": [1], "S": [{"x": 2}]}, "1")
    check(spark.read.parquet(path), "a:bigint,S:struct<x:bigint>", [(1, (2,)), (None, (None,))])
    check(
        spark.read.parquet(path, mergeSchema=True),
        "a:bigint,S:struct<x:bigint,y:bigint>,b:bigint",
        [(1, (2, None), None), (None, (None, 4), 3)],
    )
    with pytest.raises(Exception, match="CANNOT_MERGE_SCHEMAS"):
        spark.read.parquet(save({"a": ["text"]}, "3"), mergeSchema=True).collect()


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("id = 2", [2]),
        ("id >= 3 AND id < 5", [3, 4]),
        ("id <= 2 AND id > 1", [2]),
        ("id IN (1, 4, 9)", [1, 4]),
        ("text > 'z'", [1]),
        ("text IS NULL", [2, 3, 5]),
        ("text <=> 'b'", [4]),
        ("NOT (text <=> 'b')", [0, 1, 2, 3, 5]),
        ("s.n < 0", [5]),
        ("big > 1", [0]),
    ],
)
def test_filters_lose_no_row_to_statistics(spark, save, condition, ids):
    columns = {
        "id": list(range(6)),
        "text": ["a", "é", None, None, "b", None],
        "s": [{"m": 9, "n": 4 - n} for n in range(6)],
        "big": pa.array([2**32 - 1, 0, 0, 0, 1, 1], pa.uint32()),
    }
    df = spark.read.parquet(save(columns, row_group_size=2)).filter(condition)
    assert sorted(row.id for row in df.collect()) == ids
