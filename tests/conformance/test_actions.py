"""The ways in which rows reach the client, and how often a source is read for them."""

import pytest
from pyspark.errors import PySparkAssertionError
from pyspark.sql import Window
from pyspark.sql import functions as F
from pyspark.sql.datasource import DataSourceReader, InputPartition

from batch_sources import Journal, load_reader, load_rows

ROWS = [(1, "a", [1.5]), (2, None, [])]
SCHEMA = "id INT, name STRING, scores ARRAY<DOUBLE>"


def test_pandas_and_arrow_get_every_value(spark):
    df = load_rows(spark, SCHEMA, ROWS)
    assert [tuple(row.values()) for row in df.toArrow().to_pylist()] == ROWS
    frame = df.toPandas()
    assert (frame["id"].tolist(), str(frame["id"].dtype)) == ([1, 2], "int32")
    assert [list(scores) for scores in frame["scores"]] == [[1.5], []]


def test_assert_data_frame_equal_tells_frames_apart(spark):
    from pyspark.testing import assertDataFrameEqual

    df = load_rows(spark, SCHEMA, ROWS)
    assertDataFrameEqual(df, spark.createDataFrame(ROWS[::-1], SCHEMA))
    with pytest.raises(PySparkAssertionError, match="DIFFERENT_ROWS"):
        assertDataFrameEqual(df, df.filter("id > 1"))


def use_cached(df):
    df.createOrReplaceTempView("counted")
    df.cache()
    df.count(), df.filter("n > 0").collect(), df.sparkSession.table("counted").collect()
    df.unpersist()
    df.sparkSession.catalog.dropTempView("counted")


@pytest.mark.parametrize(
    "action",
    [
        pytest.param(
            lambda df: df.orderBy(F.desc("n")).collect(),
            id="sort",
            marks=pytest.mark.beyond_spark("Spark reads once more, to sample the keys"),
        ),
        pytest.param(lambda df: df.show(), id="show"),
        pytest.param(lambda df: df.repartition(3).collect(), id="repartition"),
        pytest.param(
            lambda df: df.select(F.rank().over(Window.orderBy("n"))).collect(), id="window"
        ),
        pytest.param(use_cached, id="cache"),
    ],
)
def test_each_partition_is_read_once(spark, tmp_path, action):
    journal = Journal(tmp_path)

    class Reader(DataSourceReader):
        def partitions(self):
            return [InputPartition(n) for n in range(3)]

        def read(self, partition):
            journal.add(partition.value)
            yield (partition.value,)

    action(load_reader(spark, "n INT", Reader))
    assert sorted(journal.entries()) == [0, 1, 2]
