"""Run every engine in its own environment, one after the other, and report.

`make bench` makes the environments and calls this. It rewrites the tables and the chart of
docs/performance.md, and fails if Sumber gave a wrong answer.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

from report import draw_chart, rewrite_pages

HERE = Path(__file__).resolve().parent
READS = ["tiny", "flat", "typed", "nested", "named", "pruned", "arrow", "many_parts"]
GROWING = ["flat", "typed", "nested", "named", "pruned", "arrow", "write", "to_parquet"]


def run(environment, engine, *arguments):
    print(engine, *arguments, file=sys.stderr)
    command = [environment / "bin" / "python", HERE / "run.py", engine, *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def cold_starts(environment, engine):
    """One start is too noisy where it takes about a second."""
    starts = [run(environment, engine, "tiny", "--runs=1")["cold"]["seconds"] for _ in range(5)]
    return {"cold": {"seconds": statistics.median(starts)}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", type=Path, help="holds sumber/, spark/ and sail/")
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each workload")
    args = parser.parse_args()
    sumber, spark, sail = (args.environments.absolute() / n for n in ("sumber", "spark", "sail"))
    runs = f"--runs={args.runs}"
    results = {
        "floor": run(sumber, "floor", runs),
        "sumber": run(sumber, "sumber", runs) | cold_starts(sumber, "sumber"),
        "tenfold": run(sumber, "sumber", *GROWING, "--scale=10", "--runs=1"),
        "sail": run(sail, "sail", runs) | cold_starts(sail, "sail"),
        "spark": run(spark, "spark", runs),
        "accelerated": run(spark, "spark+accelerate", *READS, "stream", runs),
    }
    (args.environments / "results.json").write_text(json.dumps(results, indent=1))
    ours = [results[key] for key in ("sumber", "tenfold", "accelerated")]
    if failed := [name for result in ours for name, timing in result.items() if timing is None]:
        sys.exit(f"Sumber failed: {', '.join(failed)}")
    docs = HERE.parent / "docs"
    print(rewrite_pages([docs / "performance.md", HERE.parent / "README.md"], results, args.runs))
    draw_chart(docs / "performance.svg", results)


if __name__ == "__main__":
    main()
