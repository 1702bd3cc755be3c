"""A line that shows long work going on, on a terminal only."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sumber import _session

_INTERVAL_SECONDS = 0.5
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def progress(describe: Callable[[], str]) -> Iterator[None]:
    # Inline, a debugger may need the terminal.
    if not sys.stderr.isatty() or _session.defaults.get("spark.sumber.inline") == "true":
        yield
        return
    done, started = threading.Event(), time.monotonic()

    def draw() -> None:
        drawn = False
        while not done.wait(_INTERVAL_SECONDS):
            line = f"{describe()} ({time.monotonic() - started:.0f} s)"
            print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)
            drawn = True
        if drawn:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=draw, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
