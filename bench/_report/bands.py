"""Cutting a table that is too wide for paper into bands of columns. Widths are points of an 8 pt type."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from bench._report.parts import TableColumn

# Longer text is wrapped.
WIDEST_CELL = 120.0
_WIDEST_HEADING_WORD = 70.0
COLUMN_GAP = 6.0
_WIDE_LETTERS = set("mwMW%&@#<>=+±")
_NARROW_LETTERS = set("iljtf.,:;()[]' -")


@lru_cache(maxsize=2**14)
def text_width(text: str) -> float:
    """An estimate on the safe side."""
    return sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in _NARROW_LETTERS:
        return 3.3
    if letter in _WIDE_LETTERS or ord(letter) > 0x2000:
        return 8.5
    return 6.7 if letter.isupper() else 4.7


def column_width(column: TableColumn[Any], rows: Sequence[Any]) -> float:
    """Headings break between words, and within a very long one."""
    heading = min(max(map(text_width, column.heading.split()), default=0.0), _WIDEST_HEADING_WORD)
    cells = max(map(text_width, {column.text(row) for row in rows}), default=0.0)
    if column.is_bold:
        cells *= 1.1
    return max(heading, min(cells, WIDEST_CELL))


def bands(widths: Sequence[float], naming_columns: int, room: float) -> list[list[int]]:
    """The places of each band's columns. Those that name the rows are in every band."""
    names = list(range(naming_columns))
    found = [names.copy()]
    for place in range(naming_columns, len(widths)):
        needed = sum(widths[each] + COLUMN_GAP for each in (*found[-1], place))
        if needed > room and len(found[-1]) > naming_columns:
            found.append(names.copy())
        found[-1].append(place)
    return found
