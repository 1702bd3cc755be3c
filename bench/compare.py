"""Run every engine in its own environment, one after the other, and report.

`make bench` makes the environments and calls this. It rewrites the tables and the chart of
docs/performance.md, and fails if Sumber gave a wrong answer.
"""

import argparse
import json
import statistics
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from report import draw_chart, rewrite_pages

HERE = Path(__file__).resolve().parent
READS = ["tiny", "flat", "typed", "nested", "named", "pruned", "arrow", "many_parts"]
GROWING = ["flat", "typed", "nested", "named", "pruned", "arrow", "write", "to_parquet"]


def run(environment, engine, *arguments, timeout=1200):
    print(engine, *arguments, file=sys.stderr)
    command = [environment / "bin" / "python", HERE / "run.py", engine, *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=timeout)
    return json.loads(done.stdout.splitlines()[-1])


def sail_arrow(environment, runs):
    """Sail often deadlocks on Arrow batches, so it gets short sessions until one ends."""
    for _ in range(10):
        with suppress(subprocess.TimeoutExpired):
            return run(environment, "sail", "arrow", f"--runs={runs}", timeout=10 * runs)["arrow"]
    return None


def cold_starts(**environments):
    """One start is too noisy where it takes about a second, so these engines take turns."""
    starts = {engine: [] for engine in environments}
    for _ in range(15):
        for engine, environment in environments.items():
            starts[engine].append(run(environment, engine, "tiny", "--runs=1")["cold"]["seconds"])
    return {engine: {"seconds": statistics.median(times)} for engine, times in starts.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", type=Path, help="holds sumber/, spark/ and sail/")
    parser.add_argument("--runs", type=int, default=3, help="the fewest timed runs of a workload")
    args = parser.parse_args()
    sumber, spark, sail = (args.environments.absolute() / n for n in ("sumber", "spark", "sail"))
    runs = [f"--runs={args.runs}", "--seconds=10"]
    results = {
        "floor": run(sumber, "floor", *runs),
        "sumber": run(sumber, "sumber", *runs),
        "tenfold": run(sumber, "sumber", *GROWING, "--scale=10", *runs),
        "sail": run(sail, "sail", "--without=arrow", *runs)
        | {"arrow": sail_arrow(sail, args.runs)},
        "spark": run(spark, "spark", *runs),
        "accelerated": run(spark, "spark+accelerate", *READS, "stream", *runs),
    }
    for engine, cold in cold_starts(sumber=sumber, sail=sail).items():
        results[engine]["cold"] = cold
    (args.environments / "results.json").write_text(json.dumps(results, indent=1))
    ours = [results[key] for key in ("sumber", "tenfold", "accelerated")]
    if failed := [name for result in ours for name, timing in result.items() if timing is None]:
        sys.exit(f"Sumber failed: {', '.join(failed)}")
    docs = HERE.parent / "docs"
    print(rewrite_pages([docs / "performance.md", HERE.parent / "README.md"], results, args.runs))
    draw_chart(docs / "performance.svg", results)


if __name__ == "__main__":
    main()
