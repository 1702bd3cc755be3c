"""Prints an uncaught error with the user's own frames, and none of the machinery's."""

import contextlib
import os
import sys
import traceback
from types import TracebackType

import sumber

_SUMBER = os.path.dirname(sumber.__file__) + os.sep


def print_own_frames(
    kind: type[BaseException], error: BaseException, frames: TracebackType | None
) -> None:
    # The first frame is the launcher's.
    report = traceback.TracebackException(kind, error, frames and frames.tb_next, compact=True)
    _trim(report, _hidden_paths())
    print("".join(report.format()), end="", file=sys.stderr)


def _hidden_paths() -> tuple[str, ...]:
    loaded = (sys.modules[name] for name in ("pyspark", "grpc") if name in sys.modules)
    packages = (module.__path__[0] + os.sep for module in loaded)
    return (_SUMBER, "<frozen ", contextlib.__file__, *packages)


def _trim(report: traceback.TracebackException | None, hidden: tuple[str, ...]) -> None:
    while report is not None:
        # The client makes frames of a worker's traceback, which the message holds already.
        message = str(report)
        report.stack[:] = [
            frame
            for frame in report.stack
            if not frame.filename.startswith(hidden)
            and f'"{frame.filename}", line {frame.lineno}, in {frame.name}' not in message
        ]
        report = report.__cause__ or report.__context__
