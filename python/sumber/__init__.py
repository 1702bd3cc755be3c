"""Runs PySpark data source connectors without a JVM."""

# Every worker imports this package, and so does pytest, so it loads nothing heavy.
import importlib
from typing import Any

from sumber._accelerate import accelerate
from sumber._arrow import Scan, scan, write
from sumber._check import Finding, check
from sumber._session import session

__all__ = ["Finding", "Scan", "accelerate", "check", "scan", "session", "write"]

__version__: str


def __getattr__(name: str) -> Any:
    if name in ("delta", "ray"):
        return importlib.import_module(f"sumber.{name}")
    if name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sumber._native import __version__

    return __version__
