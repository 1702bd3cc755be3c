"""Imports the Spark Connect client under `python -c` and from standard input.

From 4.2, the client takes a main module without a file for a doctest run. It then loads its test
tools, which exit if they find no Spark installation.
"""

import functools
import sys


@functools.cache
def import_client() -> None:
    from pyspark.version import __version__

    if int(__version__.split(".")[0]) < 4:
        raise ImportError(f"Sumber needs PySpark 4.0 or later, and found {__version__}.")

    interactive = hasattr(sys, "ps1")
    if not interactive:
        sys.ps1 = ">>> "
    try:
        from pyspark.sql.connect import session, utils  # noqa: F401
    finally:
        if not interactive:
            del sys.ps1
    # The dependencies are checked by now, and modules that load later would check again.
    utils.check_dependencies = lambda *_: None
