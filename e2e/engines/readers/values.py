"""Converts between the engines' values and Frazil's JSON spelling, so that every engine's rows compare alike."""

import base64
import datetime
import decimal
import math
import uuid
from collections.abc import Callable
from typing import Any, Literal, TypedDict

import pyarrow as pa

Rows = list[dict[str, Any]]


class Filter(TypedDict):
    """A comparison of a column, of an Iceberg type, with a value in Frazil's spelling."""

    column: str
    type: str
    op: Literal["=", "<", "<=", ">", ">=", "IS NULL"]
    value: Any


def operand(where: Filter) -> Any:
    """Gives the Python value that a filter compares with."""
    parsers: dict[str, Callable[[Any], Any]] = {
        "float": float,
        "double": float,
        "decimal": decimal.Decimal,
        "date": datetime.date.fromisoformat,
        "time": datetime.time.fromisoformat,
        "timestamp": datetime.datetime.fromisoformat,
        "timestamptz": datetime.datetime.fromisoformat,
        "uuid": uuid.UUID,
        "binary": base64.b64decode,
        "fixed": base64.b64decode,
    }
    parse = parsers.get(where["type"].split("(")[0].split("[")[0])
    return parse(where["value"]) if parse else where["value"]


def rows(table: pa.Table) -> Rows:
    """Spells a table's rows as Frazil does."""
    return [{field.name: spell(row[field.name], field.type) for field in table.schema} for row in table.to_pylist()]


def spell(value: Any, kind: pa.DataType) -> Any:
    if value is None:
        return None
    if pa.types.is_struct(kind):
        return {field.name: spell(value[field.name], field.type) for field in kind}
    if pa.types.is_map(kind):
        entries = [(spell(key, kind.key_type), spell(item, kind.item_type)) for key, item in value]
        return spell_map(entries, nested_keys=pa.types.is_nested(kind.key_type))
    if isinstance(value, list):
        return [spell(element, kind.value_type) for element in value]
    return spell_primitive(value)


def spell_map(entries: list[tuple[Any, Any]], *, nested_keys: bool) -> Any:
    return [{"key": key, "value": item} for key, item in entries] if nested_keys else dict(entries)


def spell_primitive(value: Any) -> Any:
    match value:
        case float() if math.isnan(value):
            return "NaN"
        case float() if math.isinf(value):
            return "Infinity" if value > 0 else "-Infinity"
        case decimal.Decimal():
            return format(value, "f")
        case datetime.datetime() if value.tzinfo:
            return spell_primitive(value.astimezone(datetime.UTC).replace(tzinfo=None)) + "Z"
        case datetime.datetime() | datetime.time():
            return value.isoformat().rstrip("0") if value.microsecond else value.isoformat()
        case datetime.date() | uuid.UUID():
            return str(value)
        case bytes():
            return base64.b64encode(value).decode()
    return value
