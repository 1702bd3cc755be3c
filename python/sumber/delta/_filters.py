"""The filters that the reader takes over: as a test of a file, and as a test of its rows."""

import datetime as dt
import operator
from collections.abc import Callable
from typing import Any

import pyarrow
import pyarrow.compute as pc
from pyarrow import types

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "EqualTo": operator.eq,
    "LessThan": operator.lt,
    "LessThanOrEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanOrEqual": operator.ge,
}
# Not floats, whose NaN pyarrow orders otherwise, nor decimals, whose statistics may be rounded.
_EXACT_TYPES = (
    types.is_integer,
    types.is_string,
    types.is_boolean,
    types.is_date,
    types.is_timestamp,
)
# Writers cut the statistics of timestamps to milliseconds, and those of text to a prefix.
_TIMESTAMP_SLACK = dt.timedelta(milliseconds=1)
_TEXT_PREFIX = 32


class Condition:
    """A filter on a top-level column, for which pyarrow's answer is Spark's."""

    def __init__(self, kind: str, column: pyarrow.Field, values: list[Any]) -> None:
        self._kind, self._column, self._values = kind, column, values

    @classmethod
    def of(cls, offer: Any, schema: pyarrow.Schema) -> "Condition | None":
        kind = type(offer).__name__
        if kind not in (*_COMPARISONS, "In", "IsNull", "IsNotNull") or len(offer.attribute) != 1:
            return None
        column = schema.field(offer.attribute[0])
        if not any(is_exact(column.type) for is_exact in _EXACT_TYPES):
            return None
        if kind in ("IsNull", "IsNotNull"):
            return cls(kind, column, [])
        values = list(offer.value) if kind == "In" else [offer.value]
        return None if None in values else cls(kind, column, values)

    def rows(self) -> pc.Expression:
        field, values = pc.field(self._column.name), pyarrow.array(self._values, self._column.type)
        match self._kind:
            case "IsNull":
                return field.is_null()
            case "IsNotNull":
                return field.is_valid()
            case "In":
                return field.isin(values)
        return _COMPARISONS[self._kind](field, values[0])

    def may_match(self, file: dict[str, Any]) -> bool:
        """False only if the file's entry in the log proves that none of its rows passes."""
        name, partition = self._column.name, file.get("partition") or {}
        if name in partition:
            low = high = partition[name]
            no_nulls, only_nulls = low is not None, low is None
        else:
            nulls, low, high = ((file.get(s) or {}).get(name) for s in ("null_count", "min", "max"))
            no_nulls, only_nulls = nulls == 0, nulls is not None and nulls == file["num_records"]
        if self._kind == "IsNull":
            return not no_nulls
        if only_nulls or self._kind == "IsNotNull":
            return not only_nulls
        above = "Less" not in self._kind
        below = "Greater" not in self._kind
        return any(
            not (above and _exceeds(value, high)) and not (below and _exceeds(low, value))
            for value in self._values
        )


def _exceeds(left: Any, right: Any) -> bool:
    """Whether `left` is certainly the greater, when either may be missing or cut short."""
    if left is None or right is None:
        return False
    if isinstance(left, str):
        length = min(len(left), len(right), _TEXT_PREFIX)
        return bool(left[:length] > right[:length])
    return bool(left - right > _TIMESTAMP_SLACK if isinstance(left, dt.datetime) else left > right)
