"""Which files a read finds, what their folders mean, and where a write puts its rows."""

import gzip
import os
from datetime import date, datetime
from decimal import Decimal

import pytest

from test_files import check, data_files, partition_folders


@pytest.fixture
def table(tmp_path):
    """Makes files that each hold their own path, and returns their folder."""

    def make(*names):
        for name in names:
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(name)
        return str(tmp_path)

    return make


def values(df):
    return sorted(row.value for row in df.collect())


@pytest.mark.parametrize(
    "columns",
    [
        [
            (["+1", "007"], "int", [1, 7]),
            (["1", "3000000000"], "bigint", [1, 3000000000]),
            (["1", "9" * 20], "decimal(20,0)", [Decimal(1), Decimal("9" * 20)]),
            (["1e3", "1"], "decimal(10,0)", [Decimal(1000), Decimal(1)]),
            (["1", "1.5d"], "double", [1.0, 1.5]),
            (["3000000000", "1.5"], "string", ["3000000000", "1.5"]),
            (["01", "x"], "string", ["01", "x"]),
            (["1", "__HIVE_DEFAULT_PARTITION__"], "int", [1, None]),
        ],
        [
            (["2024-01-15", "2024-02-29"], "date", [date(2024, 1, 15), date(2024, 2, 29)]),
            (["2024-1-5", "2024-02-30"], "string", ["2024-1-5", "2024-02-30"]),
            (
                ["2024-01-15", "2024-01-15 10%3A00%3A00.5"],
                "timestamp",
                [datetime.fromisoformat(t) for t in ("2024-01-15", "2024-01-15 10:00:00.5")],
            ),
            (["true", "inf"], "string", ["true", "inf"]),
            (["%31", "a+b%zz"], "string", ["1", "a+b%zz"]),
        ],
    ],
    ids=["numbers", "others"],
)
def test_partition_types_are_inferred_and_widened(spark, table, columns):
    folders = ["/".join(f"c{i}={c[0][row]}" for i, c in enumerate(columns)) for row in (0, 1)]
    df = spark.read.text(table(*(f"{folder}/a" for folder in folders))).drop("value")
    schema = ",".join(f"c{i}:{column[1]}" for i, column in enumerate(columns))
    check(df, schema, list(zip(*(column[2] for column in columns), strict=True)))


def test_a_given_schema_types_the_partition_columns_and_they_go_last(spark, table):
    path = table("p=01/a")
    df = spark.read.schema("P string, value string").text(path)
    check(df, "value:string,P:string", [("p=01/a", "01")])
    with pytest.raises(Exception, match="INVALID_PARTITION_VALUE"):
        spark.read.schema("value string, p date").text(path).collect()


def test_a_folder_wins_over_a_column_of_its_name(spark, table):
    check(spark.read.text(table("value=1/a")), "value:int", [(1,)])


@pytest.mark.parametrize(
    ("names", "condition"),
    [
        (["p=1/a", "q=1/b"], "CONFLICTING_PARTITION_COLUMN_NAMES"),
        (["p=1/a", "p=1/q=1/b"], "CONFLICTING_PARTITION_COLUMN_NAMES"),
        (["p=1/a", "other/b"], "CONFLICTING_DIRECTORY_STRUCTURES"),
        (["p=/a"], "EMPTY_PARTITION_COLUMN_VALUE"),
        (["p=1/p=2/a"], "COLUMN_ALREADY_EXISTS"),
    ],
)
def test_folders_that_make_no_table_are_refused(spark, table, names, condition):
    with pytest.raises(Exception, match=condition):
        spark.read.text(table(*names)).collect()


def test_plain_subfolders_are_read_only_on_request(spark, table):
    path = table("a", "b._COPYING_", "x/y/c", "_hidden/d")
    assert values(spark.read.text(path)) == ["a"]
    assert values(spark.read.text(path, recursiveFileLookup=True)) == ["a", "x/y/c"]


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*/*.txt", ["p=1/a.txt", "p=2/b.txt"]),
        ("p=[^1]", ["p=2/b.txt", "p=2/c.csv"]),
        ("{p=1/a,p=2/c}.???", ["p=1/a.txt", "p=2/c.csv"]),
        ("p=2/../p=1", ["p=1/a.txt"]),
        ("p=2/_d.txt", []),
    ],
)
def test_patterns(spark, table, pattern, found):
    path = table("p=1/a.txt", "p=2/b.txt", "p=2/c.csv", "p=2/_d.txt")
    check(spark.read.text(f"file://{path}/{pattern}"), "value:string", [(v,) for v in found])


def test_base_path_keeps_the_partition_columns(spark, table):
    path = table("p=1/a", "p=2/b")
    df = spark.read.option("basePath", path).text(f"{path}/p=2/b")
    check(df, "value:string,p:int", [("p=2/b", 2)])
    with pytest.raises(Exception, match="Wrong basePath"):
        spark.read.option("basePath", f"{path}/p=1").text(f"{path}/p=2").collect()


def test_files_are_chosen_by_name_and_by_time(spark, table):
    path = table("old.txt", "new.txt", "new.csv")
    os.utime(f"{path}/old.txt", (1e9, 1e9))
    assert values(spark.read.text(path, pathGlobFilter="*.txt")) == ["new.txt", "old.txt"]
    assert values(spark.read.text(path, modifiedBefore="2010-01-01T00:00:00")) == ["old.txt"]
    assert values(spark.read.text(path, modifiedAfter="2010-01-01")) == ["new.csv", "new.txt"]


def test_missing_and_corrupt_files_fail_or_are_ignored(spark, table, tmp_path):
    path = table("a", "b", "foreign.gz")
    (tmp_path / "c.GZ").write_bytes(gzip.compress(b"c"))
    strict = spark.read.text(f"{path}/[ab]")
    lenient = spark.read.options(ignoreMissingFiles=True, ignoreCorruptFiles=True).text(path)
    assert (values(strict), values(lenient)) == (["a", "b"], ["a", "b", "c"])
    with pytest.raises(Exception, match=r"FAILED_READ_FILE.*foreign\.gz"):
        spark.read.text(path).collect()
    (tmp_path / "b").unlink()
    assert values(lenient.select("value")) == ["a", "c"]


def test_binary_file(spark, table):
    path = table("p=1/a b.gz")
    os.utime(f"{path}/p=1/a b.gz", ns=(0, 1_002_003_000))
    modified = datetime.fromisoformat("1970-01-01 00:00:01.002")
    check(
        spark.read.format("binaryFile").load(path),
        "path:string,modificationTime:timestamp,length:bigint,content:binary,p:int",
        [(f"file:{path}/p=1/a b.gz", modified, 10, b"p=1/a b.gz", 1)],
    )
    with pytest.raises(Exception, match="WRITE_FOR_BINARY_SOURCE"):
        spark.range(1).write.format("binaryFile").save(f"{path}/out")


def test_partition_values_are_written_as_their_casts_to_string(spark, tmp_path):
    df = spark.sql("SELECT 1 n, 1e10 a, TIMESTAMP '2024-01-01 10:00:00.5' t, true b, 1.50 d")
    df.write.partitionBy("A", "t", "b", "d").parquet(str(tmp_path / "out"))
    folder = "A=1.0E10/t=2024-01-01 10%3A00%3A00.5/b=true/d=1.50"
    assert partition_folders(tmp_path / "out") == {folder}


def test_max_records_per_file(spark, tmp_path):
    df = spark.range(0, 11, 1, 1).selectExpr("id", "id % 2 AS p")
    df.write.option("maxRecordsPerFile", 5).partitionBy("p").json(str(tmp_path / "out"))
    assert [p.read_text().count("\n") for p in data_files(tmp_path / "out")] == [5, 1, 5]


@pytest.mark.parametrize(
    ("columns", "partition_by", "condition"),
    [
        ("1 a", ["a"], "ALL_PARTITION_COLUMNS_NOT_ALLOWED"),
        ("1 a", ["b"], "Partition column `b` not found"),
        ("1 a, array(1) b", ["b"], "INVALID_PARTITION_COLUMN_DATA_TYPE"),
        ("1 a, 2 A", [], "COLUMN_ALREADY_EXISTS"),
        ("struct() s", [], "EMPTY_SCHEMA_NOT_SUPPORTED_FOR_DATASOURCE"),
    ],
)
def test_a_refused_write_makes_no_folder(spark, tmp_path, columns, partition_by, condition):
    with pytest.raises(Exception, match=condition):
        spark.sql(f"SELECT {columns}").write.parquet(str(tmp_path / "o"), partitionBy=partition_by)
    assert list(tmp_path.iterdir()) == []


def test_an_overwrite_replaces_a_plain_file(spark, table, tmp_path):
    path = f"{table('out')}/out"
    spark.range(1).write.mode("overwrite").parquet(path)
    check(spark.read.parquet(path), "id:bigint", [(0,)])
    assert [entry.name for entry in tmp_path.iterdir()] == ["out"]


def test_noop_computes_every_row(spark):
    spark.range(3).write.format("noop").mode("overwrite").save()
    with pytest.raises(Exception, match="DIVIDE_BY_ZERO"):
        spark.range(3).selectExpr("1 / (id - 2)").write.format("noop").mode("append").save()


@pytest.mark.parametrize(("mode", "expected"), [("append", [0, 1, 5]), ("overwrite", [5])])
def test_a_write_refreshes_the_frames_that_cache_its_files(spark, tmp_path, mode, expected):
    def write(rows, mode):
        rows.selectExpr("id", "id % 2 AS odd").write.partitionBy("odd").json(str(tmp_path), mode)

    write(spark.range(2), "overwrite")
    cached = spark.read.json(str(tmp_path)).select("id").cache()
    cached.createOrReplaceTempView("cached_files")
    assert cached.count() == 2
    write(spark.range(5, 6), mode)
    for df in [spark.table("cached_files"), cached]:
        assert sorted(row.id for row in df.collect()) == expected
    cached.unpersist()
    spark.catalog.dropTempView("cached_files")
