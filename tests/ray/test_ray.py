"""`sumber.ray` on a real local cluster."""

import os
import runpy
import traceback
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from pyspark.errors import PySparkException
from pyspark.sql.datasource import (
    DataSource,
    DataSourceReader,
    DataSourceWriter,
    InputPartition,
    WriterCommitMessage,
)

import sumber
from scaling_guide import save
from shipments import Ledger, Shipments, calls, comparable, expected


@pytest.fixture
def data():
    import ray.data

    return ray.data


def test_the_rows_are_those_of_every_engine_from_two_processes(tmp_path):
    dataset = sumber.ray.read(Shipments, options={"pids": tmp_path}).materialize()
    assert comparable(dataset.take_all()) == expected()
    assert dataset.num_blocks() == 4
    assert len({int(file.name) for file in tmp_path.iterdir()} - {os.getpid()}) >= 2


def test_a_source_without_rows_keeps_its_columns(tmp_path):
    dataset = sumber.ray.read(Shipments, options={"rows": 0})
    assert (dataset.schema().names[:2], dataset.count()) == (["id", "price"], 0)
    sumber.ray.write(dataset, Ledger, options={"path": tmp_path}, mode="overwrite")
    [commit] = calls(tmp_path, "commit")
    assert commit["ids"] == [] and commit["schema"].startswith("struct<id:bigint,price:decimal")


def test_a_limit_holds():
    assert sumber.ray.read(Shipments).limit(13).count() == 13


def test_an_exception_reaches_the_user_with_its_message():
    with pytest.raises(RuntimeError, match="the API said 429"):
        sumber.ray.read(Shipments, options={"fail": "the API said 429"}).take_all()
    with pytest.raises(Exception, match=r"shipments, partition \d: row 1"):
        sumber.ray.read(Shipments, schema="id INT").take_all()


@pytest.mark.parametrize(
    "hook", ["schema", "reader", "partitions", "read", "value", "writer", "write", "commit"]
)
def test_no_error_shows_a_secret_option(hook, capfd):
    class Leaky(DataSource, DataSourceReader, DataSourceWriter):
        def passing(self, place, result):
            if place == hook:
                cause = OSError(f"401 for ?t={self.options['apiToken']}")
                raise RuntimeError("the call failed") from cause
            return result

        def schema(self):
            return self.passing("schema", "id BIGINT")

        def reader(self, schema):
            return self.passing("reader", self)

        def partitions(self):
            return self.passing("partitions", [InputPartition(0)])

        def read(self, partition):
            yield self.passing("read", (self.options["apiToken"] if hook == "value" else 1,))

        def writer(self, schema, overwrite):
            return self.passing("writer", self)

        def write(self, rows):
            return self.passing("write", WriterCommitMessage())

        def commit(self, messages):
            self.passing("commit", None)

    options = {"apiToken": "s3cr3t-of-the-api"}
    expected = "redacted" if hook == "value" else "RuntimeError: the call failed"
    with pytest.raises(Exception, match=expected) as caught:
        sumber.ray.write(sumber.ray.read(Leaky, options=options), Leaky, options=options)
    printed = "".join([*traceback.format_exception(caught.value), *capfd.readouterr()])
    assert options["apiToken"] not in printed


def test_a_write_commits_once_after_every_task(tmp_path):
    sumber.ray.write(sumber.ray.read(Shipments), Ledger, options={"path": tmp_path})
    [commit] = calls(tmp_path, "commit")
    assert (sorted(commit["ids"]), commit["overwrite"]) == (list(range(40)), False)
    assert sorted(call["partition"] for call in calls(tmp_path, "write")) == [0, 1, 2, 3]
    assert calls(tmp_path, "abort") == []


@pytest.mark.parametrize(("fault", "message"), [("fail", "ledger refuses 25"), ("crash", "died")])
def test_a_task_that_fails_is_not_tried_again_and_the_write_aborts(data, tmp_path, fault, message):
    dataset = data.from_arrow([pa.table({"id": [n]}) for n in (5, 15, 25)])
    with pytest.raises(PySparkException, match=message):
        sumber.ray.write(dataset, Ledger, options={"path": tmp_path, fault: 25})
    assert sorted(call["partition"] for call in calls(tmp_path, "write")) == [0, 1, 2]
    assert calls(tmp_path, "abort") == [{"partitions": [0, 1, None]}]
    assert calls(tmp_path, "commit") == []


def test_a_read_that_ray_tries_again_is_written_once(tmp_path):
    class DiesOnce(DataSource, DataSourceReader):
        def schema(self):
            return "id BIGINT"

        def reader(self, schema):
            return self

        def read(self, partition):
            yield from ((n,) for n in range(30_000))
            if not (mark := Path(self.options["mark"])).exists():
                mark.touch()
                os._exit(1)

    dataset = sumber.ray.read(DiesOnce, options={"mark": tmp_path / "died"})
    sumber.ray.write(dataset, Ledger, options={"path": tmp_path})
    assert (tmp_path / "died").exists()
    assert [commit["ids"] for commit in calls(tmp_path, "commit")] == [list(range(30_000))]


def test_blocks_of_pandas_are_written(data, tmp_path):
    frames = [pd.DataFrame({"id": [n], "name": [name]}) for n, name in enumerate([None, "x"])]
    dataset = data.from_pandas(frames)
    sumber.ray.write(dataset, Ledger, options={"path": tmp_path})
    schema = "struct<id:bigint,name:string>"
    assert calls(tmp_path, "commit") == [{"ids": [0, 1], "overwrite": False, "schema": schema}]


def test_a_column_of_arbitrary_objects_is_refused(data, tmp_path):
    dataset = data.from_pandas(pd.DataFrame({"id": [1], "thing": [object()]}))
    with pytest.raises(TypeError, match="thing holds Python objects"):
        sumber.ray.write(dataset, Ledger, options={"path": tmp_path})


def test_a_dataset_lands_in_a_delta_table(tmp_path):
    delta, options = sumber.delta.DeltaDataSource, {"path": tmp_path}
    sumber.ray.write(sumber.ray.read(Shipments), delta, options=options)
    assert comparable(sumber.ray.read(delta, options=options).take_all()) == expected()


def test_the_script_of_the_guide_runs(write, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(save(write, "on_ray.py"))
    assert pa.table(sumber.scan("delta", options={"path": "cheap_orders"})).num_rows == 100
