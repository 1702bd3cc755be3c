"""The first draft of the Data Source API, whose documented examples PySpark 4.3 no longer runs."""

import functools
import inspect
from typing import Any


def format_name(source: type) -> str:
    """The format name of a class. In the draft, `name` is a property or a method of an instance."""
    declared = inspect.getattr_static(source, "name", None)
    if isinstance(declared, (property, functools.cached_property)) or inspect.isfunction(declared):
        # The constructor may need options, which nobody has given yet.
        name = _blank(source).name
    else:
        name = getattr(source, "name", source.__name__)
    return str(name() if callable(name) else name)


def _blank(source: type) -> Any:
    blank: Any = object.__new__(source)
    blank.options = {}
    return blank


@functools.cache
def install() -> None:
    """Let a reader that has no `__init__` be given the schema, as the documented one is."""
    from pyspark.sql.datasource import DataSourceReader

    # `object.__init__` ignores arguments once `__new__` is overridden. An `__init__` here would
    # instead hide that of a mixin which comes later among the bases.
    def new(cls: type[DataSourceReader], /, *arguments: Any, **keywords: Any) -> Any:
        following: Any = super(DataSourceReader, cls).__new__
        if following is object.__new__:
            return following(cls)
        return following(cls, *arguments, **keywords)

    DataSourceReader.__new__ = staticmethod(new)  # type: ignore[assignment, method-assign]
