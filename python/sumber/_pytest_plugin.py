"""`pytest --sumber` and the fixture `sumber_session`. Unused, it loads and changes nothing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from sumber import _session

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("sumber")
    group.addoption(
        "--sumber",
        action="store_true",
        help="make SparkSession.builder give Sumber sessions, so that no JVM starts",
    )
    group.addoption(
        "--sumber-inline",
        action="store_true",
        help="as --sumber, and run connectors in this process: for breakpoints, mocks and coverage",
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # This early, because a conftest.py may build its session as it is imported.
    options = early_config.known_args_namespace
    if options.sumber_inline:
        _session.defaults["spark.sumber.inline"] = "true"
    if options.sumber or options.sumber_inline:
        _session.stand_in_for_spark()


@pytest.fixture
def sumber_session() -> Iterator[SparkSession]:
    """A new Sumber session. No test sees another's connectors, views or settings."""
    with _session.session() as spark:
        yield spark
