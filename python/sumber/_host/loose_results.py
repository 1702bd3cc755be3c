"""The results of a function that does not use Arrow.

Spark unpickles them in the JVM, and takes what has the declared type. Anything else is a null.
"""

import array
import decimal
import math
from collections.abc import Callable
from datetime import date, datetime
from typing import Any

from pyspark.sql import types

from sumber._native import Refusal

Coercion = Callable[[Any], object]

_INTEGER_BITS = {
    types.ByteType: 8,
    types.ShortType: 16,
    types.IntegerType: 32,
    types.LongType: 64,
}
_SEQUENCES = (list, tuple, array.array)


def coercion(data_type: types.DataType) -> Coercion:
    """Turns a result into one that the strict conversion takes."""
    coerce = _for_values(data_type)
    return lambda value: None if value is None else coerce(value)


def _for_values(data_type: types.DataType) -> Coercion:
    match data_type:
        case types.BooleanType():
            return lambda value: value if isinstance(value, bool) else None
        case types.IntegralType():
            return _integer(_INTEGER_BITS[type(data_type)])
        case types.FloatType() | types.DoubleType():
            return lambda value: value if isinstance(value, float) else None
        case types.DecimalType(scale=scale):
            return _decimal(scale)
        case types.StringType():
            return _java_text
        case types.BinaryType():
            return _binary
        case types.DateType():
            # PySpark asks for `toordinal`, so a number is an error here, and no count of days.
            return lambda value: date.fromordinal(value.toordinal())
        case types.TimestampNTZType():
            return lambda value: value.replace(tzinfo=None) if type(value) is datetime else value
        case types.ArrayType(elementType=element_type):
            item = coercion(element_type)
            return lambda value: list(map(item, value)) if isinstance(value, _SEQUENCES) else None
        case types.MapType(keyType=key_type, valueType=value_type):
            return _map(coercion(key_type), coercion(value_type))
        case types.StructType():
            return _struct(data_type)
        case types.NullType():
            return lambda value: None
        case _:
            return lambda value: value


def _integer(bits: int) -> Coercion:
    half = 1 << (bits - 1)

    def wrap(value: object) -> object:
        if isinstance(value, int) and not isinstance(value, bool) and -(2**63) <= value < 2**63:
            return (value + half) % (2 * half) - half
        return None

    return wrap


def _decimal(scale: int) -> Coercion:
    unit = decimal.Decimal(1).scaleb(-scale)
    context = decimal.Context(prec=decimal.MAX_PREC, rounding=decimal.ROUND_HALF_UP)
    return lambda value: (
        value.quantize(unit, context=context) if isinstance(value, decimal.Decimal) else None
    )


def _binary(value: object) -> object:
    if isinstance(value, str):
        return value.encode()
    return value if isinstance(value, (bytes, bytearray)) else None


def _map(key: Coercion, item: Coercion) -> Coercion:
    return lambda value: (
        {key(k): item(v) for k, v in value.items()} if isinstance(value, dict) else None
    )


def _struct(data_type: types.StructType) -> Coercion:
    fields = [coercion(field.dataType) for field in data_type.fields]

    def coerce(value: Any) -> object:
        if not isinstance(value, (tuple, list)):
            entries = value if isinstance(value, dict) else getattr(value, "__dict__", None)
            if entries is None:
                return value
            value = [entries.get(name) for name in data_type.names]
        if len(value) != len(fields):
            return tuple(value)
        return tuple(field(item) for field, item in zip(fields, value, strict=True))

    return coerce


def _java_text(value: object) -> str:
    """Java's `toString`, for the values where it says more than a class and an address."""
    match value:
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case str() | int() | decimal.Decimal():
            return str(value)
        case float():
            return _java_double(value)
        case list():
            return f"[{', '.join(map(_java_text, value))}]"
        case dict() if len(value) < 2:
            # With more entries, the order is that of a Java hash table.
            pairs = (f"{_java_text(key)}={_java_text(item)}" for key, item in value.items())
            return f"{{{''.join(pairs)}}}"
        case _:
            raise Refusal(
                "UNSUPPORTED_FEATURE",
                f"Sumber does not support a {type(value).__name__} as the STRING result of a "
                "function without Arrow, where Spark gives the text of a Java object. Return a str.",
            )


def _java_double(value: float) -> str:
    if not math.isfinite(value):
        return str(decimal.Decimal(value))
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    digits, _, exponent = f"{decimal.Decimal(repr(value)).normalize():E}".partition("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"
