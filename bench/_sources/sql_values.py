"""The values that a database's driver gives, as an Arrow column of numbers, booleans or text."""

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

_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+>")


def arrow_column(cells: Sequence[Any], name: str, type_code: object) -> pa.Array:
    """`name` and `type_code` are those of the cursor's description."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {float} and type_code == "TIMESTAMP":
        # The cursor of Airflow's BigQuery hook gives seconds since 1970.
        cells = [None if cell is None else datetime.fromtimestamp(cell, UTC) for cell in cells]
    elif kinds in ({bool}, {float}, {str}):
        return pa.array(cells)
    elif kinds and all(issubclass(kind, timedelta) for kind in kinds):
        return pa.array([None if cell is None else cell.total_seconds() for cell in cells])
    elif kinds and all(issubclass(kind, Real | Decimal) for kind in kinds):
        return _numbers(cells, are_integers=all(issubclass(kind, Integral) for kind in kinds))
    return pa.array([None if cell is None else _text(cell, name) for cell in cells], pa.string())


def _numbers(cells: Sequence[Any], *, are_integers: bool) -> pa.Array:
    """Whole numbers that no numeric type holds exactly are ids as a rule, and stay apart as digits."""
    present = [cell for cell in cells if cell is not None]
    if are_integers and min(present) >= -(2**63) and max(present) < 2**63:
        return pa.array(cells, pa.int64())
    floats = list(map(float, present))
    is_long = max(map(abs, floats)) >= LARGEST_EXACT
    if is_long and all(
        number.is_integer() and cell == int(cell) for number, cell in zip(floats, present, strict=True)
    ):
        return pa.array([None if cell is None else str(int(cell)) for cell in cells])
    return pa.array([None if cell is None else float(cell) for cell in cells])


def _text(cell: Any, name: str) -> str:
    """The same text for the same value, at every read."""
    if isinstance(cell, bytes | bytearray | memoryview):
        # As PostgreSQL prints it. Bare hex digits could pass for a number.
        return f"\\x{cell.hex()}"
    if isinstance(cell, set | frozenset):
        return ",".join(sorted(map(str, cell)))
    text = str(cell)
    if not isinstance(cell, str | dict) and _MEMORY_ADDRESS.search(text):
        raise InputError(
            f"The query's column {name!r} holds values that are neither numbers nor text, such as "
            f"{text[:60]}. Cast it to text in the query, or leave it out."
        )
    return text
