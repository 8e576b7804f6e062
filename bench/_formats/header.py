"""Heuristics that find the header among the first rows of a text file or a sheet."""

from __future__ import annotations

import re
from collections import Counter

from bench._errors import InputError
from bench._formats.options import ReadOptions
from bench._formats.raw_column import MISSING_AMONG_NUMBERS
from bench._formats.raw_table import normalise_name
from bench._wording import quoted

_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")  # noqa: RUF001
_MAX_TITLE_ROWS = 20
_BLANK = ("", "?")


def has_number(row: list[str]) -> bool:
    """Return whether any cell looks like a number."""
    return any(map(_NUMBER.fullmatch, row))


def has_row_names(header: list[str], body: list[list[str]], like_r: bool) -> bool:
    """Detect R's write.table, which starts each row, but not the header, with a name or a number."""
    if not body or any(len(row) != len(header) + 1 for row in body) or not any(row[-1] for row in body):
        return False
    names = [row[0] for row in body]
    if like_r and not has_number(header):
        has_decimals = any(re.fullmatch(r"-?\d*\.\d\d+", name) for name in names)
        return len(set(names)) == len(names) and not has_decimals
    return names == [str(number) for number in range(1, len(body) + 1)]


def count_title_rows(head: list[list[str]], options: ReadOptions) -> int:
    """Count the titles and comments above the table."""
    # The later rows are the table for certain. A column counts when any of them uses it.
    used = len({position for row in head[len(head) // 2 :] for position, cell in enumerate(row) if cell})
    start = next((index for index, row in enumerate(head) if _filled_count(row) > max(1, used / 2)), 0)
    while start + 2 < len(head) and _is_comment(head[start], head[start + 1], head[start + 2 :]):
        start += 1
    if _names_target(head[start], options):
        return start
    # A title can be as wide as the table. Then only the target's name shows which row is the header.
    for index in range(start + 1, min(_MAX_TITLE_ROWS, len(head) - 1)):
        if _names_target(head[index], options) and _looks_like_names(head[index], head[index + 1 :]):
            return index
    return start


def _names_target(row: list[str], options: ReadOptions) -> bool:
    """Return whether one of the row's cells is the target's name."""
    target = options.target
    if target is None or target.isdecimal() or options.columns or options.header is False:
        return False
    return _filled_count(row) > 1 and normalise_name(target) in map(normalise_name, row)


def _filled_count(row: list[str]) -> int:
    return sum(map(bool, row))


def _column_values(rows: list[list[str]], position: int) -> list[str]:
    """Return the cells at this position that are not blank."""
    return [row[position] for row in rows if position < len(row) and row[position] not in _BLANK]


def _is_comment(row: list[str], following: list[str], body: list[list[str]]) -> bool:
    """Return whether a well-filled row gives way to a better header just under it."""
    # Data frames are saved with no name above their index.
    lacks_only_index = not row[0] and _filled_count(row) == _filled_count(following) - 1
    if lacks_only_index or not (row[0].startswith("#") or _filled_count(following) > _filled_count(row)):
        return False
    return _looks_like_names(following, body)


def _looks_like_names(row: list[str], body: list[list[str]]) -> bool:
    """Return whether no cell is a number and none recurs in its column."""
    return not any(
        _NUMBER.fullmatch(cell) or cell in _column_values(body, position) for position, cell in enumerate(row)
    )


def has_header(row: list[str], body: list[list[str]], options: ReadOptions, location: str) -> bool:
    """Decide whether the first row holds column names, by a vote of the columns.

    Raises InputError if the vote is unclear.
    """
    if options.header is not None:
        return options.header
    if _names_target(row, options):
        return True
    # Data frames without names are saved with 0, 1, 2.
    if len(row) > 2 and row == [str(position) for position in range(len(row))]:
        return True
    votes: Counter[str] = Counter()
    for position, cell in enumerate(row):
        values = _column_values(body, position)
        if cell in _BLANK or cell in options.missing or not values:
            continue
        if sum(bool(_NUMBER.fullmatch(value)) for value in values) <= len(values) / 2:
            if cell in values:
                votes["recurs"] += 1
            elif len(set(values)) <= len(values) / 4:
                votes["new word"] += 1
        elif _NUMBER.fullmatch(cell):
            votes["number"] += 1
        elif cell.lower() not in MISSING_AMONG_NUMBERS:
            votes["name over numbers"] += 1
    for_data = votes["number"] + votes["recurs"]
    for_names = votes["name over numbers"] + votes["new word"]
    if not for_data or for_names > for_data:
        return True
    if not for_names:
        return False
    raise InputError(
        f"{location}: cannot tell whether this holds column names or data: {quoted(row)}. "
        "Set `header: true` or `header: false`."
    )
