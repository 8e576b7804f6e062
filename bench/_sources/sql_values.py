"""Converting the values that a database driver returns to an Arrow column of numbers, booleans or text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import pyarrow as pa

from bench._errors import InputError
from bench._formats.long_integers import LARGEST_EXACT

_DECIMAL_DIGITS = 76
_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+>")


def arrow_column(values: Sequence[Any], name: str, type_code: object) -> pa.Array:
    """Convert one column of a result. `name` and `type_code` are those of the cursor's description."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {float} and type_code == "TIMESTAMP":
        # The cursor of Airflow's BigQuery hook gives seconds since 1970.
        values = [None if value is None else datetime.fromtimestamp(value, UTC) for value in values]
    elif kinds in ({bool}, {float}, {str}):
        return pa.array(values)
    elif kinds and all(issubclass(kind, timedelta) for kind in kinds):
        return pa.array([None if value is None else value.total_seconds() for value in values])
    elif kinds and all(issubclass(kind, Real | Decimal) for kind in kinds):
        return _numbers(values, are_integers=all(issubclass(kind, Integral) for kind in kinds))
    return pa.array([None if value is None else _text(value, name) for value in values], pa.string())


def _numbers(values: Sequence[Any], *, are_integers: bool) -> pa.Array:
    """Convert numbers to int64 or float64.

    Integers that neither holds exactly are usually ids, and become decimals so that they stay distinct.
    """
    present = [value for value in values if value is not None]
    if are_integers and min(present) >= -(2**63) and max(present) < 2**63:
        return pa.array(values, pa.int64())
    floats = list(map(float, present))
    is_long = LARGEST_EXACT <= max(map(abs, floats)) < 10.0**_DECIMAL_DIGITS
    if is_long and all(
        number.is_integer() and value == int(value) for number, value in zip(floats, present, strict=True)
    ):
        return pa.array(
            [None if value is None else int(value) for value in values], pa.decimal256(_DECIMAL_DIGITS)
        )
    return pa.array([None if value is None else float(value) for value in values])


def _text(value: Any, name: str) -> str:
    """Format a value as text that is the same at every read."""
    if isinstance(value, bytes | bytearray | memoryview):
        # As PostgreSQL prints it. Bare hex digits could pass for a number.
        return f"\\x{value.hex()}"
    if isinstance(value, set | frozenset):
        return ",".join(sorted(map(str, value)))
    text = str(_in_utc(value))
    if not isinstance(value, str | dict) and _MEMORY_ADDRESS.search(text):
        raise InputError(
            f"The query's column {name!r} holds values that are neither numbers nor text, such as "
            f"{text[:60]}. Cast it to text in the query, or leave it out."
        )
    return text


def _in_utc(value: Any) -> Any:
    """Convert times with a zone to UTC, also in arrays and ranges. Drivers use the session's zone."""
    if isinstance(value, datetime) and value.tzinfo is not None:
        try:
            return value.astimezone(UTC)
        except OverflowError:
            # The first and last days that Python has stand for infinity.
            return value.replace(tzinfo=UTC)
    if isinstance(value, list):
        return list(map(_in_utc, value))
    if hasattr(value, "lower_inc") and not value.isempty:
        bounds = "(["[value.lower_inc] + ")]"[value.upper_inc]
        return type(value)(_in_utc(value.lower), _in_utc(value.upper), bounds)
    return value
