"""Makes `functions`, `Window` and `getActiveSession()` use their Spark Connect forms.

The client's own switch is an environment variable. Child processes would inherit it, and one that
starts Spark on a JVM would fail.
"""

from typing import Any

from pyspark.sql import utils


def install() -> None:
    module: Any = utils
    # `is_remote()` is imported by name everywhere, but looks this up each time it is called.
    module.is_remote_only = lambda: True
