"""Python functions: `udf` with and without Arrow, `pandas_udf`, `mapInArrow` and `mapInPandas`."""

from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from pyspark import TaskContext
from pyspark.errors import PythonException
from pyspark.sql import Row
from pyspark.sql import functions as F

from batch_sources import fails, load_rows, tuples

MOMENT = datetime.fromisoformat("2024-02-29 01:02:03.456789")
SCHEMA = """
    n INT, x DOUBLE, s STRING, ok BOOLEAN, m DECIMAL(5,2), b BINARY, d DATE, t TIMESTAMP,
    w TIMESTAMP_NTZ, a ARRAY<INT>, p MAP<STRING,INT>, r STRUCT<k: INT, v: STRING>
"""
FULL = (
    *(1, 0.5, "é", True, Decimal("1.50"), b"\xff", MOMENT.date(), MOMENT, MOMENT),
    *([1, None], {"k": 1}, Row(k=1, v=None)),
)
ROWS = [FULL, (None,) * len(FULL)]


def results(spark, ddl, values, arrow):
    function = F.udf(lambda n: values[n], ddl, useArrow=arrow)
    return [
        row[0] for row in spark.range(len(values), numPartitions=1).select(function("id")).collect()
    ]


@pytest.mark.parametrize("arrow", [True, False])
def test_udf_takes_and_gives_every_type(spark, arrow):
    df = load_rows(spark, SCHEMA, ROWS)
    same = [F.udf(lambda v: v, f.dataType, useArrow=arrow)(f.name) for f in df.schema]
    assert repr(tuples(df.select(same))) == repr(ROWS)
    texts = df.select(F.udf(lambda *values: repr(values), useArrow=arrow)(*df.columns))
    assert [row[0] for row in texts.collect()] == [repr(row) for row in ROWS]


@pytest.mark.parametrize("arrow", [True, False])
def test_udf_takes_keywords_or_no_argument_and_has_a_task(spark, arrow):
    minus = F.udf(lambda a, b: a - b, "long", useArrow=arrow)
    task = F.udf(lambda: TaskContext.get().partitionId(), "int", useArrow=arrow)
    df = spark.range(2, numPartitions=2).select(minus(b=F.col("id"), a=F.lit(10)), task())
    assert tuples(df) == [(10, 0), (9, 1)]


@pytest.mark.parametrize(
    ("ddl", "values", "expected"),
    [
        ("int", ["1", "2"], [1, 2]),
        ("int", [1.9, Decimal(2)], [1, 2]),
        ("double", [1, True], [1.0, 1.0]),
        ("boolean", [1, 0], [True, False]),
        ("string", [True, 1e22, [1, "a"]], ["true", "1e+22", "[1, 'a']"]),
        ("decimal(5,2)", [Decimal("1.005")], [Decimal("1.00")]),
        ("struct<a:int>", [{"a": "1"}], [Row(a=1)]),
    ],
    ids=str,
)
def test_result_with_arrow_is_converted_or_cast(spark, ddl, values, expected):
    assert repr(results(spark, ddl, values, arrow=True)) == repr(expected)


@pytest.mark.parametrize(
    ("ddl", "value"), [("int", "many"), ("tinyint", 300), ("decimal(5,2)", 1)], ids=str
)
def test_result_with_arrow_that_does_not_fit_is_refused(spark, ddl, value):
    with fails(error=PythonException):
        results(spark, ddl, [value], arrow=True)


@pytest.mark.parametrize(
    ("ddl", "values", "expected"),
    [
        ("tinyint", [1, 300, "1", 1.0, True, 2**70], [1, 44, None, None, None, None]),
        ("double", [0.5, 1], [0.5, None]),
        ("boolean", [True, 1], [True, None]),
        ("decimal(5,2)", [Decimal("1.005"), 1], [Decimal("1.01"), None]),
        ("string", [True, 1e22, 1e-4, 12.5], ["true", "1.0E22", "1.0E-4", "12.5"]),
        ("string", [[1, "a", None], {"k": 1}], ["[1, a, null]", "{k=1}"]),
        ("binary", ["é", 1], ["é".encode(), None]),
        ("date", [MOMENT], [date(2024, 2, 29)]),
        ("array<int>", [(1, "2"), "12"], [[1, None], None]),
        ("struct<a:int>", [[1], {"a": "1"}], [Row(a=1), Row(a=None)]),
    ],
    ids=str,
)
def test_result_without_arrow_is_null_if_it_has_another_type(spark, ddl, values, expected):
    assert repr(results(spark, ddl, values, arrow=False)) == repr(expected)


@pytest.mark.parametrize("exception", [ValueError, StopIteration])
def test_exception_in_a_udf_fails_the_query(spark, exception):
    def choke(n):
        raise exception("no more")

    with fails(f"{exception.__name__}: no more", "in choke", error=PythonException):
        spark.range(3).select(F.udf(choke)("id")).collect()


def test_pandas_udf_takes_and_gives_every_type(spark):
    df = load_rows(spark, SCHEMA, ROWS).drop("r")
    same = [F.pandas_udf(lambda v: v, field.dataType)(field.name) for field in df.schema]
    assert repr(tuples(df.select(same))) == repr([row[:-1] for row in ROWS])


def test_pandas_udf_sees_sparks_dtypes(spark):
    df = load_rows(spark, SCHEMA, ROWS).select("n", "x", "ok", "m", "d", "t", "w", "a")
    dtype = F.pandas_udf(lambda v: pd.Series([str(v.dtype)] * len(v)), "string")
    assert tuple(df.select([dtype(name) for name in df.columns]).collect()[0]) == (
        *("float64", "float64", "object", "object", "object"),
        *("datetime64[ns]", "datetime64[ns]", "object"),
    )


def test_pandas_udf_takes_and_gives_a_struct_as_a_frame(spark):
    swap = F.pandas_udf(lambda r: pd.DataFrame({"b": r.k + 1, "a": r.v}), "a STRING, b LONG")
    df = load_rows(spark, "r STRUCT<k: INT, v: STRING>", [((1, "x"),)])
    assert tuples(df.select(swap("r"))) == [(Row(a="x", b=2),)]


def test_pandas_udf_over_an_iterator(spark):
    @F.pandas_udf("long")
    def product(pairs: Iterator[tuple[pd.Series, pd.Series]]) -> Iterator[pd.Series]:
        for left, right in pairs:
            yield (left * right)[:1]
            yield (left * right)[1:]

    df = spark.range(25_000, numPartitions=1).select(product("id", F.lit(2)))
    assert [row[0] for row in df.collect()] == list(range(0, 50_000, 2))


def test_pandas_udf_must_give_a_row_for_each(spark):
    @F.pandas_udf("long")
    def twice(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        return (pd.concat([batch, batch]) for batch in batches)

    df = spark.range(4, numPartitions=1)
    with fails("RESULT_ROWS_MISMATCH", error=PythonException):
        df.select(F.pandas_udf(lambda v: v[:1], "long")("id")).collect()
    with fails("OUTPUT_EXCEEDS_INPUT_ROWS", error=PythonException):
        df.select(twice("id")).collect()


def test_pandas_udf_result_that_would_lose_digits_is_refused(spark):
    with fails(error=PythonException):
        spark.range(2).select(F.pandas_udf(lambda v: v + 0.5, "long")("id")).collect()


def test_map_in_pandas_keeps_every_type(spark):
    df = load_rows(spark, SCHEMA, ROWS)
    assert repr(tuples(df.mapInPandas(lambda frames: frames, df.schema))) == repr(ROWS)


@pytest.mark.parametrize(
    ("columns", "dtypes"),
    [(["n", "x"], ["float64", "float64"]), (["n", "m"], ["Int32", "object"])],
    ids=["among numbers", "among objects"],
)
def test_map_in_pandas_sees_sparks_dtypes(spark, columns, dtypes):
    def describe(frames):
        yield pd.DataFrame({"dtype": [str(dtype) for dtype in next(frames).dtypes]})

    df = load_rows(spark, SCHEMA, ROWS).select(columns).mapInPandas(describe, "dtype STRING")
    assert [row.dtype for row in df.collect()] == dtypes


def test_map_in_pandas_matches_columns_by_name_or_else_by_position(spark):
    frames = [pd.DataFrame({"b": [2], "a": [1]}), pd.DataFrame([(3, 4)]), pd.DataFrame()]
    df = spark.range(1, numPartitions=1)
    assert tuples(df.mapInPandas(lambda _: iter(frames), "a INT, b INT")) == [(1, 2), (3, 4)]
    with fails("RESULT_COLUMN_NAMES_MISMATCH", error=PythonException):
        df.mapInPandas(lambda _: iter(frames), "a INT, c INT").collect()


def test_map_in_arrow_gives_any_rows_for_each_partition(spark):
    def total(batches):
        ids = [n for batch in batches for n in batch["id"].to_pylist()]
        yield pa.record_batch({"sum": [sum(ids)]})

    df = spark.range(4, numPartitions=2).mapInArrow(total, "total LONG")
    assert tuples(df) == [(1,), (5,)]


def test_map_function_must_give_an_iterator_of_its_kind(spark):
    with fails("UDF_RETURN_TYPE", "pyarrow.RecordBatch", error=PythonException):
        spark.range(1).mapInArrow(lambda batches: iter([1]), "id LONG").collect()
    with fails("UDF_RETURN_TYPE", "pandas.DataFrame", error=PythonException):
        spark.range(1).mapInPandas(lambda frames: 1, "id LONG").collect()
