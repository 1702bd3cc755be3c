"""Time the workloads on one engine: `run.py ENGINE [--scale X] [NAME...]`.

Prints one JSON object. For each workload it has the median seconds after a warm-up, and the peak
memory of all processes during the warm-up; or null, where the engine fails it. `cold` is the time
from this script's first line to the first collected row.
"""

import time

STARTED = time.perf_counter()

import argparse
import json
import multiprocessing
import statistics
import sys
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "conformance"))

import engines

TASKS = "spark.sumber.tasks"


def median_seconds(job, args):
    """A shared machine changes speed for seconds at a time, so a short job is run more often."""
    times, end = [], time.perf_counter() + args.seconds
    while len(times) < args.runs or time.perf_counter() < end:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return round(statistics.median(times), 4)


def floors(args):
    from workloads import WORKLOADS, Read

    results = {}
    for name in args.names or WORKLOADS:
        if isinstance(load := WORKLOADS[name], Read):
            with multiprocessing.Pool(load.tasks) as pool:
                job = partial(load.floor, pool, args.scale)
                job()
                results[name] = {"seconds": median_seconds(job, args)}
    return results


def timings(args):
    # As in a user's script, the session starts before the connector's own imports.
    spark = engines.start(args.engine.removesuffix("+accelerate"))
    from workloads import WORKLOADS

    def wrap(source):
        if args.engine.endswith("+accelerate"):
            import sumber

            return sumber.accelerate(source)
        return source

    WORKLOADS["tiny"].prepare(spark, 1, wrap)()
    results = {"cold": {"seconds": round(time.perf_counter() - STARTED, 4)}}

    from memory import peak_mib

    for name in args.names or WORKLOADS:
        load = WORKLOADS[name]
        tasks = getattr(load, "tasks", None)
        if name == args.without or (tasks and args.engine != "sumber"):
            continue
        try:
            if tasks:
                spark.conf.set(TASKS, tasks)
            job = load.prepare(spark, args.scale, wrap)
            results[name] = {"mib": peak_mib(job), "seconds": median_seconds(job, args)}
        except Exception as error:  # noqa: BLE001
            print(f"{args.engine} fails {name}: {str(error)[:200]}", file=sys.stderr)
            results[name] = None
        if tasks:
            spark.conf.unset(TASKS)
    spark.stop()
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=(*engines.ENGINES, "spark+accelerate", "floor"))
    parser.add_argument("names", nargs="*")
    parser.add_argument("--without", help="a workload that the engine skips")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=3, help="time each workload this often")
    parser.add_argument("--seconds", type=float, default=0, help="and at least for this long")
    arguments = parser.parse_intermixed_args()
    print(json.dumps((floors if arguments.engine == "floor" else timings)(arguments)))
