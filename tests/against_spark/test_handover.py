"""Spark resumes a stream that Sumber was killed on, and the reverse, into one file sink.

Run as a script, this is one engine's turn.
"""

import os
import signal
import subprocess
import sys

import pytest
from pyspark import cloudpickle

import engines
import feed
from feed import World
from waiting import eventually

# A simple reader hangs outside any task, so it goes first and leaves two cores enough.
KINDS = ("simple", "old", "limited")


def take_turn(engine, root, finish):
    cloudpickle.register_pickle_by_value(feed)
    spark = engines.start(engine)
    rate = spark.readStream.load(format="rate", rowsPerSecond=5).writeStream.trigger(once=True)
    rate.start(f"{root}/rate", checkpointLocation=f"{root}/rate-checkpoint").awaitTermination()
    for kind in KINDS:
        world = World(f"{root}/{kind}")
        query = feed.start(spark, world, kind)
        if finish:
            feed.drain(query)
            feed.assert_each_row_once(spark, world, kind)
        while not (finish or world.get("hanging")):
            query.awaitTermination(1)
    if not finish:
        signal.pause()


def launch(engine, root, *finish):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, __file__, engine, root, *finish]
    return subprocess.Popen(command, cwd=root, env=environment, start_new_session=True)


def run_until_killed(engine, root, row):
    worlds = [World(root / kind) for kind in KINDS]
    for world in worlds:
        world.put("hang-at", row)
        world.put("hanging", False)
    process = launch(engine, root)
    try:
        eventually(lambda: all(w.get("hanging") for w in worlds) or process.poll() is not None, 900)
        assert process.poll() is None
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    # As if this one had died between the sink's log entry and the checkpoint's.
    simple = worlds[0]
    newest = simple.logged("commits")[-1]
    for name in (f"{newest}", f".{newest}.crc"):
        (simple.checkpoint / "commits" / name).unlink(missing_ok=True)


@pytest.mark.timeout(1800)
def test_each_engine_resumes_the_other(spark, tmp_path):
    for kind in KINDS:
        World(tmp_path / kind).put("size", 68)
    # The sink's log is compacted at batches 9 and 19: once by each engine, over the other's entries.
    run_until_killed("sumber", tmp_path, row=22)
    run_until_killed("spark", tmp_path, row=34)
    run_until_killed("sumber", tmp_path, row=64)
    for kind in KINDS:
        World(tmp_path / kind).put("hang-at", None)
    assert launch("spark", tmp_path, "finish").wait() == 0
    for kind in KINDS:
        feed.assert_each_row_once(spark, World(tmp_path / kind), kind)
    values = sorted(row.value for row in spark.read.parquet(str(tmp_path / "rate")).collect())
    assert values and values == list(range(len(values)))


if __name__ == "__main__":
    take_turn(sys.argv[1], sys.argv[2], finish=sys.argv[3:])
