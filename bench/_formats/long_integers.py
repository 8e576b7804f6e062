"""Integers that a float cannot hold exactly. As floats, ids that differ in their last digits would merge."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

LARGEST_EXACT = 2**53


def from_decimals(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert decimals to floats, or to digit strings if all are integers and some are too long."""
    texts = column.cast(pa.string())
    floats = texts.cast(pa.float64())
    if _is_long(floats) and _is_whole(floats) and pc.all(pc.equal(pc.trunc(column), column)).as_py():
        return column.cast(pa.decimal256(76, 0)).cast(pa.string())
    return floats


def stackable(columns: Sequence[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Convert one column's parts so that an integer stays exact, and is written alike in all of them."""
    filled = [column for column in columns if column.null_count < len(column)]
    numbers = [column for column in filled if not pa.types.is_string(column.type)]
    if len({column.type for column in filled}) < 2:
        return list(columns)
    has_text = len(numbers) < len(filled)
    if not (has_text or any(map(_is_long, numbers))) or not all(map(_is_whole, numbers)):
        return list(columns)
    return list(map(_as_digits, columns))


def _is_long(numbers: pa.ChunkedArray) -> bool:
    """Return whether any number is beyond a float's exact integers."""
    return any(abs(end or 0) >= LARGEST_EXACT for end in pc.min_max(numbers).as_py().values())


def _is_whole(numbers: pa.ChunkedArray) -> bool:
    if pa.types.is_integer(numbers.type):
        return True
    fits = pc.and_(pc.equal(pc.trunc(numbers), numbers), pc.less(pc.abs(numbers), 1e76))
    return bool(pc.all(pc.or_(fits, pc.is_nan(numbers))).as_py())


def _as_digits(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        # Arrow writes the float 12345678901 with an exponent.
        column = pc.if_else(pc.is_nan(column), None, column).cast(pa.decimal256(76, 0))
    return column.cast(pa.string())
