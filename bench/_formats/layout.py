"""From the rows of a text file or sheet to named columns, past titles, blanks and repeated headers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Bools
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import NewRowsOptions, ReadOptions
from bench._formats.raw_column import MISSING_AMONG_NUMBERS
from bench._formats.raw_table import NoRowsError, RawTable, normalise_name, normalise_text, text_columns
from bench._wording import counted, quoted

HEAD_ROWS = 200
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")  # noqa: RUF001
_MAX_TITLE_ROWS = 20
_BLANK = ("", "?")

# The number of a row's line, and its cells.
NumberedRow = tuple[int, list[str]]
# The two rows under the header of Orange's files give each column's type, and its role.
_TYPE_WORD = "continuous|numeric|discrete|categorical|string|text|time"
# A category may list its levels in place of a type.
_TYPE = re.compile(rf"{_TYPE_WORD}|[cndst]?|\S+( \S+)+")
_ROLES = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=(\\ |\S)*)( +|$))*+")


class Layout:
    """Finds the heading among the first rows, and then collects the rows under it, in blocks."""

    def __init__(
        self,
        rows: Iterator[NumberedRow],
        origin: str,
        unit: str,
        reading: ReadOptions,
        diagnostics: Diagnostics,
        *,
        like_r: bool = False,
    ) -> None:
        self._origin, self._unit, self._diagnostics = origin, unit, diagnostics
        # A row of empty cells is a row, as it is among rows to predict. A blank line never is.
        self._keeps_empty = isinstance(reading, NewRowsOptions)
        # Empty if the table has no header.
        self._names: list[str] = []
        body = self._read_heading(rows, reading, like_r)
        # A row needs cells up to the last one that the header, or a usual row, fills.
        usual = (
            len(self._names) or Counter(len(cells) for _, cells in body if any(cells)).most_common(1)[0][0]
        )
        alike = [self._names, *(cells for _, cells in body if len(cells) == usual)]
        self.width = max(position + 1 for row in alike for position, cell in enumerate(row) if cell)
        self._blocks: list[pa.Table] = []
        self._lines: list[Sequence[int]] = []
        self.add_rows(body)

    def _read_heading(
        self, rows: Iterator[NumberedRow], reading: ReadOptions, like_r: bool
    ) -> list[NumberedRow]:
        """Returns the rows of data that were read to judge it."""
        origin, unit, diagnostics = self._origin, self._unit, self._diagnostics
        taken: list[NumberedRow] = []
        numbered: list[NumberedRow] = []
        while len(numbered) < HEAD_ROWS and (row := next(rows, None)):
            taken.append((row[0], [cell.strip() for cell in row[1]]))
            numbered += taken[-1:] if any(taken[-1][1]) else []
        lines, head = [line for line, _ in numbered], [cells for _, cells in numbered]
        least = 1 if reading.header is False or self._keeps_empty else 2
        # A single row that holds a number is no header without data.
        if len(head) < least and any(_NUMBER.fullmatch(cell) for row in head for cell in row):
            raise InputError(
                f"{origin} has no rows of data but one. If that is no header, set `header: false`."
            )
        if len(head) < least:
            raise NoRowsError(f"{origin} has no rows of data. Check the file, `skip_rows` and `skip_footer`.")
        start = _count_title_rows(head, reading) if reading.skip_rows is None else 0
        self._declared = _orange_declarations(head[start:], lines[start:])
        last = start + len(self._declared)
        first, body, place = head[start], head[last + 1 :], f"{unit} {lines[start]}"
        self._row_names = reading.header is not False and _has_row_names(first, body, like_r)
        named = self._row_names or self._declared or _has_header(first, body, reading, f"{origin}, {place}")
        if start:
            skipped = f"Skipped {counted(start, unit)} above the table, from {quoted(head[0], 1)}."
            (diagnostics.format if named else diagnostics.notes).append(
                f"{skipped} `skip_rows` overrides that."
            )
        if named:
            diagnostics.format.append(f"Column names: {place}.")
            self._names = ["row names", *first] if self._row_names else first
            return [row for row in taken if row[0] > lines[last]]
        if reading.header is None and not reading.columns:
            diagnostics.notes.append(
                f"{place.capitalize()} looks like data, so the columns are numbered. "
                "If it holds their names, set `header: true`."
            )
        return [row for row in taken if not start or row[0] >= lines[start]]

    def add_rows(self, rows: Iterable[NumberedRow]) -> None:
        fitted = {
            line: self._fit(line, cells)
            for line, cells in rows
            if any(map(str.strip, cells)) or (self._keeps_empty and len(cells) >= self.width)
        }
        columns = text_columns(list(fitted.values()), self.width)
        self.add_columns(list(fitted), list(map(pc.utf8_trim_whitespace, columns)))

    def add_columns(self, lines: Sequence[int], trimmed: list[pa.Array]) -> None:
        self._blocks.append(pa.table(trimmed, names=list(map(str, range(self.width)))))
        self._lines.append(lines)

    def _fit(self, line: int, cells: list[str]) -> list[str]:
        if len(cells) < self.width:
            mend = "The file may be cut off; `skip_footer` leaves out remarks under the table."
        elif any(map(str.strip, cells[self.width :])):
            mend = "Put quotes around a cell that holds the separator, and give every column a name."
        else:
            return cells[: self.width]
        raise InputError(
            f"{self._origin}, {self._unit} {line}: {counted(len(cells), 'cell')} where the table has "
            f"{self.width}: {quoted(cells)}. {mend} "
            "If the layout was misjudged, set `separator` or `skip_rows`."
        )

    def cells(self) -> RawTable:
        table, lines = pa.concat_tables(self._blocks), np.concatenate(self._lines).astype(np.int64)
        names = [*self._names, *[""] * self.width][: self.width]
        skipped = _rows_equal_to([""] * self.width, table) & (not self._keeps_empty)
        # Files that were joined end to end have their header more than once.
        if sum(map(bool, names)) > 1 and (repeats := _rows_equal_to(names, table)).any():
            self._diagnostics.notes.append(
                f"Skipped the repeated header on {self._unit} {quoted(lines[repeats].tolist())}."
            )
            skipped |= repeats
        if skipped.all():
            raise NoRowsError(f"{self._origin} has column names, but no rows of data.")
        if skipped.any():
            table, lines = table.filter(~skipped), lines[~skipped]
        cells = RawTable(self._origin, [], [], lines, self._unit)
        for name, column in zip(map(normalise_text, names), table.columns, strict=True):
            if name or pc.any(pc.not_equal(column, "")).as_py():
                cells.names.append(name or f"column {len(cells.names) + 1}")
                cells.columns.append(column)
        if self._row_names:
            cells.ignored = frozenset([0])
        _apply_declarations(cells, names, self._declared)
        return cells


def _rows_equal_to(row: list[str], table: pa.Table) -> Bools:
    equal = np.ones(len(table), dtype=bool)
    for cell, column in zip(row, table.columns, strict=True):
        # Each of several joined files may have brought its byte order mark.
        equal &= pc.is_in(column, pa.array([cell, f"\ufeff{cell}"])).to_numpy()
        if not equal.any():
            break
    return equal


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


def _count_title_rows(head: list[list[str]], reading: ReadOptions) -> int:
    # The later rows are the table for certain. A column counts when any of them uses it.
    used = len({position for row in head[len(head) // 2 :] for position, cell in enumerate(row) if cell})
    start = next((index for index, row in enumerate(head) if _filled(row) > max(1, used / 2)), 0)
    while start + 2 < len(head) and _is_remark(head[start], head[start + 1], head[start + 2 :]):
        start += 1
    if _names_target(head[start], reading):
        return start
    # A title can be as wide as the table. Then only the target's name shows which row is the header.
    later = range(start + 1, min(_MAX_TITLE_ROWS, len(head) - 1))
    headers = (i for i in later if _names_target(head[i], reading) and _all_new_words(head[i], head[i + 1 :]))
    return next(headers, start)


def _names_target(row: list[str], reading: ReadOptions) -> bool:
    target = reading.target
    if target is None or target.isdecimal() or reading.columns or reading.header is False:
        return False
    return _filled(row) > 1 and normalise_name(target) in map(normalise_name, row)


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


def _has_header(first: list[str], body: list[list[str]], reading: ReadOptions, place: str) -> bool:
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
        f"{place}: cannot tell whether this holds column names or data: {quoted(first)}. "
        "Set `header: true` or `header: false`."
    )


def _orange_declarations(head: list[list[str]], lines: list[int]) -> list[list[str]]:
    """The row of types and the row of roles, which may be blank. Neither, if the file is not Orange's."""
    if len(head) < 3 or not all(map(_TYPE.fullmatch, head[1])):
        return []
    has_roles = all(map(_ROLES.fullmatch, head[2]))
    if has_roles and {"class", "meta"} & set(" ".join(head[2]).split()):
        return head[1:3]
    # Single letters may well be data, and then they recur in their columns.
    recurs = any(cell == above != "" for row in head[3:] for cell, above in zip(row, head[1], strict=False))
    if recurs or not any(re.fullmatch(f"{_TYPE_WORD}|[cds]", cell) for cell in head[1]):
        return []
    if has_roles:
        return head[1:3]
    are_words = all(re.fullmatch(_TYPE_WORD, cell) for cell in head[1])
    return head[1:2] if are_words or lines[2] > lines[1] + 1 else []


def _apply_declarations(cells: RawTable, names: list[str], rows: list[list[str]]) -> None:
    types, roles = (dict(zip(map(normalise_text, names), row, strict=False)) for row in [*rows, [], []][:2])
    for position, name in enumerate(cells.names):
        kind, role = types.get(name, ""), set(roles.get(name, "").split())
        if kind in ("discrete", "categorical", "d") or " " in kind:
            cells.nominal |= {position}
        if role & {"class", "c"}:
            cells.targets |= {position}
        elif role & {"meta", "m", "ignore", "i", "weight", "w"} or kind in ("string", "text", "s"):
            cells.ignored |= {position}
