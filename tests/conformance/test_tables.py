"""Tables, temporary views, SQL commands and the catalog."""

import uuid
from pathlib import Path

import pytest
from pyspark.sql.datasource import DataSourceWriter, WriterCommitMessage

from batch_sources import Journal, fails, register, tuples


@pytest.fixture
def database(spark, engine, tmp_path):
    """The current database, which is new and empty."""
    if engine == "sumber":  # Spark's warehouse is fixed when it starts
        spark.conf.set("spark.sql.warehouse.dir", str(tmp_path / "warehouse"))
    name = f"d{uuid.uuid4().hex}"
    spark.sql(f"CREATE DATABASE {name}")
    spark.sql(f"USE {name}")
    yield name
    spark.catalog.setCurrentDatabase("default")
    spark.sql(f"DROP DATABASE {name} CASCADE")


pytestmark = pytest.mark.usefixtures("database")


def rows(spark, name):
    return sorted(tuples(spark.table(name)), key=repr)


def days(spark):
    return spark.sql("SELECT * FROM VALUES (1, '01', 'a'), (2, '02', 'b') t(id, day, Note)")


def folder_of(spark, database, table):
    return Path(spark.catalog.getDatabase(database).locationUri.removeprefix("file:"), table)


def test_partition_columns_come_last_and_keep_their_types(spark, database):
    days(spark).write.partitionBy("DAY").saveAsTable("Days")
    table = spark.table(f"spark_catalog.{database}.DAYS")
    assert table.schema.simpleString() == "struct<id:int,Note:string,day:string>"
    assert rows(spark, "days") == [(1, "a", "01"), (2, "b", "02")]
    query = f"SELECT {database}.days.id, days.note FROM days WHERE day = '02'"
    assert tuples(spark.sql(query)) == [(2, "b")]


def test_save_modes(spark):
    spark.range(1).write.saveAsTable("t")
    with fails("TABLE_OR_VIEW_ALREADY_EXISTS"):
        spark.range(5).write.saveAsTable("t")
    spark.range(5).write.mode("ignore").saveAsTable("t")
    spark.range(1, 2).write.mode("append").saveAsTable("t")
    assert rows(spark, "t") == [(0,), (1,)]
    days(spark).write.format("json").mode("overwrite").saveAsTable("t")
    assert rows(spark, "t") == [(1, "01", "a"), (2, "02", "b")]
    with fails("UNSUPPORTED_OVERWRITE"):
        spark.table("t").limit(1).write.mode("overwrite").saveAsTable("t")


def test_save_appends_by_name_and_insert_by_position(spark):
    spark.sql("SELECT 1L a, 2L b").write.saveAsTable("t")
    swapped = spark.sql("SELECT 3 B, 4 a")
    swapped.write.mode("append").saveAsTable("t")
    swapped.write.insertInto("t")
    assert rows(spark, "t") == [(1, 2), (3, 4), (4, 3)]
    swapped.write.insertInto("t", overwrite=True)
    assert rows(spark, "t") == [(3, 4)]


def test_an_append_must_describe_the_table(spark, tmp_path):
    days(spark).write.partitionBy("day").saveAsTable("t")

    def append(df):
        return df.write.mode("append").partitionBy("day")

    for condition, writer in [
        ("_LEGACY_ERROR_TEMP_1159", append(days(spark)).format("json")),
        ("_LEGACY_ERROR_TEMP_1160", append(days(spark)).option("path", str(tmp_path))),
        ("_LEGACY_ERROR_TEMP_1161", append(days(spark).drop("id"))),
        ("_LEGACY_ERROR_TEMP_1162", append(days(spark).withColumnRenamed("id", "n"))),
        ("_LEGACY_ERROR_TEMP_1163", append(days(spark)).partitionBy("note")),
    ]:
        with pytest.raises(Exception) as caught:
            writer.saveAsTable("t")
        assert caught.value.getCondition() == condition
    assert spark.table("t").count() == 2


def test_a_table_keeps_its_options(spark):
    days(spark).write.format("csv").options(header=True, sep=";").saveAsTable("t")
    spark.sql("INSERT INTO t VALUES (3, '03', 'c,d')")
    days(spark).limit(0).write.format("csv").option("sep", "|").mode("append").saveAsTable("t")
    assert rows(spark, "t") == [(1, "01", "a"), (2, "02", "b"), (3, "03", "c,d")]


def test_drop_deletes_only_a_managed_tables_files(spark, database, tmp_path):
    days(spark).write.saveAsTable("managed")
    days(spark).write.option("path", str(tmp_path / "out")).saveAsTable("external")
    kinds = {t.name: t.tableType for t in spark.catalog.listTables() if not t.isTemporary}
    assert kinds == {"managed": "MANAGED", "external": "EXTERNAL"}
    assert folder_of(spark, database, "managed").is_dir()
    spark.sql("DROP TABLE managed")
    spark.sql("DROP TABLE external")
    assert not folder_of(spark, database, "managed").exists()
    assert spark.sql(f"SELECT * FROM parquet.`{tmp_path}/out`").count() == 2
    assert not spark.catalog.tableExists("external")
    spark.sql("DROP TABLE IF EXISTS managed")


def test_a_table_over_existing_files(spark, tmp_path):
    days(spark).write.json(str(tmp_path / "out"))
    spark.sql(f"CREATE TABLE t USING json LOCATION '{tmp_path}/out'")
    assert spark.table("t").columns == ["Note", "day", "id"]
    created = spark.catalog.createTable("u", str(tmp_path / "out"), "json")
    assert created.count() == 2
    spark.sql(f"CREATE TABLE v (a INT) USING json OPTIONS (path '{tmp_path}/missing')")
    assert rows(spark, "v") == []


def test_insert_forms(spark):
    spark.sql("CREATE TABLE t (p INT, n BIGINT, s VARCHAR(2)) USING parquet PARTITIONED BY (p)")
    assert rows(spark, "t") == []
    spark.sql("INSERT INTO t VALUES (1, 'a  ', 1), (2.9, NULL, 2)")
    spark.sql("INSERT INTO TABLE t (p, s) SELECT 1, 'b'")
    spark.sql("INSERT INTO t BY NAME SELECT 3 p, 3 n")
    spark.sql("INSERT INTO t PARTITION (p = '4') VALUES (?, 4)", args=[4])
    assert rows(spark, "t") == [
        (1, "a ", 1),
        (2, None, 2),
        (3, None, 3),
        (4, "4", 4),
        (None, "b", 1),
    ]
    spark.sql("INSERT OVERWRITE t PARTITION (p = 1) VALUES (9, 'z')")
    spark.sql("INSERT OVERWRITE t PARTITION (p = 2) SELECT 1, 'x' WHERE false")
    assert rows(spark, "t") == [(3, None, 3), (4, "4", 4), (9, "z", 1)]
    spark.sql("INSERT OVERWRITE TABLE t PARTITION (p) VALUES (5, 'y', 5)")
    assert rows(spark, "t") == [(5, "y", 5)]


def test_dynamic_overwrite_keeps_other_partitions(spark):
    days(spark).write.partitionBy("day").saveAsTable("t")
    spark.sql("SET spark.sql.sources.partitionOverwriteMode = dynamic")
    try:
        spark.sql("INSERT OVERWRITE t VALUES (7, 'c', '02')")
    finally:
        spark.sql("RESET spark.sql.sources.partitionOverwriteMode")
    assert rows(spark, "t") == [(1, "a", "01"), (7, "c", "02")]


@pytest.mark.parametrize(
    ("statement", "condition"),
    [
        ("INSERT INTO t VALUES (1)", "INSERT_COLUMN_ARITY_MISMATCH"),
        ("INSERT INTO t VALUES ('1', 'a')", "INCOMPATIBLE_DATA_FOR_TABLE"),
        ("INSERT INTO t BY NAME SELECT 1 nope", "INCOMPATIBLE_DATA_FOR_TABLE"),
        ("INSERT INTO t (nope) VALUES (1)", "UNRESOLVED_COLUMN"),
        ("INSERT INTO t VALUES (1e30, 'a')", "CAST_OVERFLOW_IN_TABLE_INSERT"),
        ("INSERT INTO t VALUES (1, 'abc')", "EXCEED_LIMIT_LENGTH"),
        ("INSERT INTO nope VALUES (1)", "TABLE_OR_VIEW_NOT_FOUND"),
        ("INSERT OVERWRITE t SELECT * FROM t", "UNSUPPORTED_OVERWRITE"),
        ("CREATE TABLE T (a INT) USING json", "TABLE_OR_VIEW_ALREADY_EXISTS"),
        ("CREATE TABLE u USING parquet", "UNABLE_TO_INFER_SCHEMA"),
        ("CREATE TABLE u (a INT, A INT) USING json", "COLUMN_ALREADY_EXISTS"),
        ("CREATE TABLE u (a INT) USING json PARTITIONED BY (b)", "COLUMN_NOT_DEFINED_IN_TABLE"),
        ("CREATE TABLE `/u` (a INT) USING json", "INVALID_SCHEMA_OR_RELATION_NAME"),
        ("CREATE DATABASE `a/b`", "INVALID_SCHEMA_OR_RELATION_NAME"),
        ("CREATE TABLE nope.u (a INT) USING json", "SCHEMA_NOT_FOUND"),
        ("CREATE TEMP VIEW v AS SELECT 1 a, 2 A", "COLUMN_ALREADY_EXISTS"),
        ("DROP TABLE nope", "TABLE_OR_VIEW_NOT_FOUND"),
        ("DROP VIEW t", "WRONG_COMMAND_FOR_OBJECT_TYPE"),
        ("DROP DATABASE {database}", "SCHEMA_NOT_EMPTY"),
        ("USE nope", "SCHEMA_NOT_FOUND"),
    ],
)
def test_refused_commands(spark, database, statement, condition):
    spark.sql("CREATE TABLE t (n INT, s VARCHAR(2)) USING parquet")
    with pytest.raises(Exception, match=condition):
        spark.sql(statement.format(database=database))
    assert rows(spark, "t") == []


def test_create_as_select_runs_once(spark):
    created = spark.sql("CREATE TABLE t USING json PARTITIONED BY (p) AS SELECT 1 p, 'a' s")
    inserted = spark.sql("INSERT INTO t VALUES ('b', 2)")
    assert created.collect() == inserted.collect() == inserted.collect() == []
    spark.sql("CREATE TABLE IF NOT EXISTS t AS SELECT 3 other")
    assert rows(spark, "t") == [("a", 1), ("b", 2)]


def test_listing_and_describing(spark, database):
    spark.sql(
        "CREATE TABLE Orders (id INT COMMENT 'the key', p STRING) USING json "
        "PARTITIONED BY (p) COMMENT 'all orders'"
    )
    spark.range(1).createTempView("order_ids")
    assert tuples(spark.sql("SHOW TABLES LIKE 'ORDER*|x'")) == [
        (database, "orders", False),
        ("", "order_ids", True),
    ]
    assert [tuple(table) for table in spark.catalog.listTables(pattern="order*")] == [
        ("orders", "spark_catalog", [database], "all orders", "MANAGED", False),
        ("order_ids", None, [], None, "TEMPORARY", True),
    ]
    assert [tuple(column) for column in spark.catalog.listColumns("orders")] == [
        ("id", "the key", "int", True, False, False, False),
        ("p", None, "string", True, True, False, False),
    ]
    assert tuples(spark.sql("DESCRIBE orders")) == [
        ("id", "int", "the key"),
        ("p", "string", None),
        ("# Partition Information", "", ""),
        ("# col_name", "data_type", "comment"),
        ("p", "string", None),
    ]
    assert tuples(spark.sql("DESC TABLE order_ids")) == [("id", "bigint", None)]
    assert spark.catalog.currentDatabase() == database
    assert {database, "default"} <= {each.name for each in spark.catalog.listDatabases()}
    assert tuples(spark.sql(f"SHOW DATABASES LIKE '{database}'")) == [(database,)]
    assert not spark.catalog.tableExists("orders", "default")
    assert spark.catalog.dropTempView("ORDER_IDS")
    assert not spark.catalog.dropTempView("order_ids")


def test_a_view_hides_a_table_and_follows_what_it_reads(spark, database):
    spark.range(1).write.saveAsTable("t")
    spark.sql("CREATE TEMP VIEW counted (n) AS SELECT count(*) FROM t")
    spark.sql("INSERT INTO t VALUES (1)")
    assert rows(spark, "counted") == [(2,)]
    spark.sql("CREATE TEMP VIEW t AS SELECT 'view' s")
    assert (rows(spark, "t"), rows(spark, f"{database}.t")) == ([("view",)], [(0,), (1,)])
    assert rows(spark, "counted") == [(2,)]
    spark.sql("CREATE TEMP VIEW outer_view AS SELECT * FROM t")
    spark.sql("CREATE OR REPLACE TEMP VIEW t AS SELECT 'again' s")
    assert rows(spark, "outer_view") == [("again",)]
    with fails("RECURSIVE_VIEW"):
        spark.sql("CREATE OR REPLACE TEMP VIEW t AS SELECT * FROM outer_view")
    for view in ("t", "counted", "outer_view"):
        spark.sql(f"DROP VIEW {view}")


def test_a_write_refreshes_the_frames_that_cache_the_table(spark):
    spark.range(1).write.saveAsTable("t")
    cached = spark.table("t").filter("id >= 0").cache()
    assert cached.count() == 1
    spark.sql("INSERT INTO t VALUES (1)")
    assert cached.count() == 2
    cached.unpersist()


def test_caching_a_view(spark):
    spark.range(3).createTempView("numbers")
    spark.catalog.cacheTable("numbers")
    assert spark.catalog.isCached("numbers")
    assert spark.table("numbers").count() == 3
    spark.catalog.uncacheTable("numbers")
    assert not spark.catalog.isCached("numbers")
    spark.sql("DROP TABLE numbers")


def test_set_shows_a_setting_but_no_secret(spark):
    assert tuples(spark.sql("SET my.setting = a b")) == [("my.setting", "a b")]
    assert spark.conf.get("my.setting") == "a b"
    spark.sql("RESET my.setting")
    assert tuples(spark.sql("SET my.setting")) == [("my.setting", "<undefined>")]
    spark.conf.set("my.password", "hunter2")
    assert tuples(spark.sql("SET my.password")) == [("my.password", "*********(redacted)")]
    spark.conf.unset("my.password")


def test_saving_to_a_connector(spark, tmp_path):
    journal = Journal(tmp_path)

    class Writer(DataSourceWriter):
        def __init__(self, *request):
            self.request = request

        def write(self, iterator):
            journal.add((*self.request, [tuple(row) for row in iterator]))
            return WriterCommitMessage()

    name = register(spark, writer=lambda self, _, overwrite: Writer(self.options["run"], overwrite))
    for mode in ("error", "append", "overwrite", "ignore"):
        writer = spark.range(1, numPartitions=1).write.format(name)
        writer.option("run", mode).mode(mode).saveAsTable("t")
    assert sorted(journal.entries()) == [
        ("append", False, [(0,)]),
        ("error", False, [(0,)]),
        ("overwrite", True, [(0,)]),
    ]
