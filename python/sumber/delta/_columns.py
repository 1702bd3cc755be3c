"""Which rows a table takes. `deltalake` would cast any of them, and a DOUBLE to an INT too."""

from pyspark.sql import types as t

from sumber._native import Refusal
from sumber.delta._table import unsupported

_INTEGERS = (t.ByteType(), t.ShortType(), t.IntegerType(), t.LongType())
_ATOMIC = (
    t.BinaryType,
    t.BooleanType,
    t.DateType,
    t.NumericType,
    t.StringType,
    t.TimestampNTZType,
    t.TimestampType,
)


def stored_columns(given: t.StructType, stored: t.StructType | None, merge: bool) -> t.StructType:
    """The table's columns after a write. They are matched by name, in any case."""
    fields = {field.name.lower(): field for field in stored or ()}
    seen = set()
    for field in given.toNullable():
        key = field.name.lower()
        if key in seen:
            raise Refusal("DELTA_DUPLICATE_COLUMNS_FOUND", f"Two columns are named {field.name}.")
        seen.add(key)
        if key in fields:
            _check_fit(field, fields[key])
        elif stored is None or merge:
            _check_storable(field.dataType, field.name)
            fields[key] = field
        else:
            raise Refusal(
                "DELTA_METADATA_MISMATCH",
                f"The table has no column {field.name}, but {stored.simpleString()}. To add it, "
                "set the option mergeSchema to true.",
            )
    if not seen:
        raise Refusal("DELTA_EMPTY_DATA", "The rows have no columns.")
    return t.StructType(list(fields.values()))


def _check_fit(given: t.StructField, stored: t.StructField) -> None:
    if not _fits(given.dataType, stored.dataType):
        raise Refusal(
            "DELTA_FAILED_TO_MERGE_FIELDS",
            f"The table has the column {stored.simpleString()}, and the rows have "
            f"{given.simpleString()}. Cast it, or overwrite with the option overwriteSchema.",
        )


def _fits(given: t.DataType, stored: t.DataType) -> bool:
    if isinstance(given, t.StructType) and isinstance(stored, t.StructType):
        same = given.names == stored.names
        return same and all(_fits(field.dataType, stored[field.name].dataType) for field in given)
    if isinstance(given, t.ArrayType) and isinstance(stored, t.ArrayType):
        return _fits(given.elementType, stored.elementType)
    if isinstance(given, t.MapType) and isinstance(stored, t.MapType):
        return _fits(given.keyType, stored.keyType) and _fits(given.valueType, stored.valueType)
    if given in _INTEGERS and stored in _INTEGERS:
        return _INTEGERS.index(given) <= _INTEGERS.index(stored)
    return given in (stored, t.NullType())


def _check_storable(data_type: t.DataType, column: str) -> None:
    if isinstance(data_type, t.StructType):
        parts = [field.dataType for field in data_type]
    elif isinstance(data_type, t.ArrayType):
        parts = [data_type.elementType]
    elif isinstance(data_type, t.MapType):
        parts = [data_type.keyType, data_type.valueType]
    elif isinstance(data_type, _ATOMIC):
        return
    else:
        raise unsupported(f"the type {data_type.simpleString()} of the column {column}")
    for part in parts:
        _check_storable(part, column)
