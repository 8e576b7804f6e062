"""Where a table starts, and whether its first row holds names."""

from __future__ import annotations

import re
from collections import Counter

from bench._datasets.cells import fold, listed
from bench._datasets.reading import Reading
from bench._errors import InputError

_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")  # noqa: RUF001
_MOST_TITLE_ROWS = 20
_BLANK = ("", "?")


def count_title_rows(head: list[list[str]], reading: Reading) -> int:
    """How many of the first rows are titles and remarks above the table."""
    # The later rows are the table for certain. A column counts when any of them uses it.
    used = len({position for row in head[len(head) // 2 :] for position, cell in enumerate(row) if cell})
    start = next((index for index, row in enumerate(head) if _filled(row) > max(1, used / 2)), 0)
    while start + 2 < len(head) and _is_remark(head[start], head[start + 1], head[start + 2 :]):
        start += 1
    if _names_target(head[start], reading):
        return start
    # A title can be as wide as the table. Then only the target's name shows which row is the header.
    later = range(start + 1, min(_MOST_TITLE_ROWS, len(head) - 1))
    headers = (i for i in later if _names_target(head[i], reading) and _all_new_words(head[i], head[i + 1 :]))
    return next(headers, start)


def _names_target(row: list[str], reading: Reading) -> bool:
    target = reading.target
    if target is None or target.isdecimal() or reading.columns or reading.header is False:
        return False
    return _filled(row) > 1 and fold(target) in map(fold, row)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _below(rows: list[list[str]], position: int) -> list[str]:
    return [row[position] for row in rows if position < len(row) and row[position] not in _BLANK]


def _is_remark(row: list[str], following: list[str], body: list[list[str]]) -> bool:
    """Whether a well-filled row gives way to a better header just under it."""
    # Data frames are saved with no name above their index.
    lacks_only_index = not row[0] and _filled(row) == _filled(following) - 1
    if lacks_only_index or not (row[0].startswith("#") or _filled(following) > _filled(row)):
        return False
    return _all_new_words(following, body)


def _all_new_words(row: list[str], body: list[list[str]]) -> bool:
    return not any(_NUMBER.fullmatch(cell) or cell in _below(body, at) for at, cell in enumerate(row))


def has_header(first: list[str], body: list[list[str]], reading: Reading, place: str) -> bool:
    if reading.header is not None:
        return reading.header
    if _names_target(first, reading):
        return True
    # Data frames without names are saved with 0, 1, 2.
    if len(first) > 2 and first == [str(position) for position in range(len(first))]:
        return True
    votes: Counter[str] = Counter()
    for position, cell in enumerate(first):
        below = _below(body, position)
        if cell in _BLANK or cell in reading.missing or not below:
            continue
        if sum(bool(_NUMBER.fullmatch(value)) for value in below) <= len(below) / 2:
            if cell in below:
                votes["recurs"] += 1
            elif len(set(below)) <= len(below) / 4:
                votes["new word"] += 1
        elif _NUMBER.fullmatch(cell):
            votes["number"] += 1
        elif cell.lower() not in ("na", "nan", "null"):
            votes["name over numbers"] += 1
    for_data = votes["number"] + votes["recurs"]
    for_names = votes["name over numbers"] + votes["new word"]
    if not for_data or for_names > for_data:
        return True
    if not for_names:
        return False
    raise InputError(
        f"{place}: cannot tell whether this holds column names or data: {listed(first)}. "
        "Set `header: true` or `header: false`."
    )
