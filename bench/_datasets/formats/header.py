"""Where a table starts, and whether its first row holds names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from bench._datasets.cells import Remarks, counted, fold, listed
from bench._datasets.column import MISSING_AMONG_NUMBERS
from bench._datasets.errors import NoRowsError
from bench._datasets.formats.orange import declaration_rows
from bench._datasets.reading import NewRowsReading, Reading
from bench._errors import InputError

HEAD_ROWS = 200
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")  # noqa: RUF001
_MOST_TITLE_ROWS = 20
_BLANK = ("", "?")

# The number of a row's line, and its cells.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Heading:
    # Empty if the table has no header.
    names: list[str]
    has_row_names: bool
    declarations: list[list[str]]
    # The rows of data that were read to judge all this.
    body: list[Row]
    # A row of empty cells is a row, as it is among rows to predict. A blank line never is.
    keeps_empty: bool


def read_heading(
    rows: Iterator[Row],
    origin: str,
    unit: str,
    reading: Reading,
    remarks: Remarks,
    *,
    like_r: bool = False,
) -> Heading:
    keeps_empty = isinstance(reading, NewRowsReading)
    taken: list[Row] = []
    numbered: list[Row] = []
    while len(numbered) < HEAD_ROWS and (row := next(rows, None)):
        taken.append((row[0], [cell.strip() for cell in row[1]]))
        numbered += taken[-1:] if any(taken[-1][1]) else []
    lines, head = [line for line, _ in numbered], [cells for _, cells in numbered]
    # A single row that holds a number is no header without data.
    is_header = not any(_NUMBER.fullmatch(cell) for row in head for cell in row)
    if len(head) == 1 and not (is_header or reading.header is False or keeps_empty):
        raise InputError(f"{origin} has no rows of data but one. If that is no header, set `header: false`.")
    if len(head) < (1 if reading.header is False or keeps_empty else 2):
        raise NoRowsError(f"{origin} has no rows of data. Check the file, `skip_rows` and `skip_footer`.")
    start = _count_title_rows(head, reading) if reading.skip_rows is None else 0
    declared = declaration_rows(head[start:], lines[start:])
    first, body, place = head[start], head[start + 1 + len(declared) :], f"{unit} {lines[start]}"
    row_names = reading.header is not False and _has_row_names(first, body, like_r)
    named = bool(row_names or declared) or _has_header(first, body, reading, f"{origin}, {place}")
    if start:
        skipped = f"Skipped {counted(start, unit)} above the table, from {listed(head[0], 1)}."
        (remarks.notes if named else remarks.warnings).append(f"{skipped} `skip_rows` overrides that.")
    if named:
        remarks.notes.append(f"Column names: {place}.")
        names = ["row names", *first] if row_names else first
        last = lines[start + len(declared)]
        return Heading(names, row_names, declared, [row for row in taken if row[0] > last], keeps_empty)
    if reading.header is None and not reading.columns:
        remarks.warnings.append(
            f"{place.capitalize()} looks like data, so the columns are numbered. "
            "If it holds their names, set `header: true`."
        )
    return Heading([], False, [], [row for row in taken if not start or row[0] >= lines[start]], keeps_empty)


def _has_row_names(header: list[str], body: list[list[str]], like_r: bool) -> bool:
    """R's write.table starts each row, but not the header, with a name or a number."""
    if not body or any(len(row) != len(header) + 1 for row in body) or not any(row[-1] for row in body):
        return False
    names = [row[0] for row in body]
    if like_r and not any(map(_NUMBER.fullmatch, header)):
        return len(set(names)) == len(names) and not any(
            re.fullmatch(r"-?\d*\.\d\d+", name) for name in names
        )
    return names == [str(number) for number in range(1, len(body) + 1)]


def _count_title_rows(head: list[list[str]], reading: Reading) -> int:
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


def _has_header(first: list[str], body: list[list[str]], reading: Reading, place: str) -> bool:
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
        elif cell.lower() not in MISSING_AMONG_NUMBERS:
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
