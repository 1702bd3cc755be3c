"""Runs PySpark data source connectors without a JVM."""

# Every worker imports this package, and so does pytest, so it loads nothing heavy.
from sumber._session import session

__all__ = ["session"]

__version__: str


def __getattr__(name: str) -> str:
    if name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sumber._native import __version__

    return __version__
