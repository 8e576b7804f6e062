"""From the rows of a text file or sheet to named columns, past titles, blanks and repeated headers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Bools
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats import orange
from bench._formats.header import count_title_rows, has_header, has_number, has_row_names
from bench._formats.options import NewRowsOptions, ReadOptions
from bench._formats.raw_table import NoRowsError, RawTable, normalise_text, text_columns
from bench._wording import counted, quoted

HEAD_ROWS = 200

# The number of a row's line, and its cells.
NumberedRow = tuple[int, list[str]]


class Layout:
    """Finds the header among the first rows, and then collects the rows under it, in blocks.

    `unit` is what messages call a row, "line" or "row". `like_r` says that R may have written row names.
    """

    def __init__(
        self,
        rows: Iterator[NumberedRow],
        origin: str,
        unit: str,
        options: ReadOptions,
        diagnostics: Diagnostics,
        *,
        like_r: bool = False,
    ) -> None:
        self._origin = origin
        self._unit = unit
        self._diagnostics = diagnostics
        # A row of empty cells is a row, as it is among rows to predict. A blank line never is.
        self._keeps_empty = isinstance(options, NewRowsOptions)
        # Empty if the table has no header.
        self._names: list[str] = []
        body = self._read_header(rows, options, like_r)
        # A row needs cells up to the last one that the header, or a usual row, fills.
        usual = len(self._names)
        if not usual:
            usual = Counter(len(cells) for _, cells in body if any(cells)).most_common(1)[0][0]
        alike = [self._names, *(cells for _, cells in body if len(cells) == usual)]
        self.width = max(position + 1 for row in alike for position, cell in enumerate(row) if cell)
        self._blocks: list[pa.Table] = []
        self._lines: list[Sequence[int]] = []
        self.add_rows(body)

    def _read_header(
        self, rows: Iterator[NumberedRow], options: ReadOptions, like_r: bool
    ) -> list[NumberedRow]:
        """Find the column names, and return the rows of data that were read on the way."""
        taken = _take_head(rows)
        lines = [line for line, cells in taken if any(cells)]
        head = [cells for _, cells in taken if any(cells)]
        self._require_data(head, options)

        start = count_title_rows(head, options) if options.skip_rows is None else 0
        self._declared = orange.declaration_rows(head[start:], lines[start:])
        last = start + len(self._declared)
        first, body = head[start], head[last + 1 :]
        location = f"{self._unit} {lines[start]}"
        self._row_names = options.header is not False and has_row_names(first, body, like_r)
        is_named = (
            self._row_names
            or self._declared
            or has_header(first, body, options, f"{self._origin}, {location}")
        )

        diagnostics = self._diagnostics
        if start:
            remarks = diagnostics.format if is_named else diagnostics.notes
            remarks.append(
                f"Skipped {counted(start, self._unit)} above the table, from {quoted(head[0], 1)}. "
                "`skip_rows` overrides that."
            )
        if is_named:
            diagnostics.format.append(f"Column names: {location}.")
            self._names = ["row names", *first] if self._row_names else first
            return [row for row in taken if row[0] > lines[last]]
        if options.header is None and not options.columns:
            diagnostics.notes.append(
                f"{location.capitalize()} looks like data, so the columns are numbered. "
                "If it holds their names, set `header: true`."
            )
        return [row for row in taken if not start or row[0] >= lines[start]]

    def _require_data(self, head: list[list[str]], options: ReadOptions) -> None:
        """Refuse a file that has too few rows for a header and data."""
        min_rows = 1 if options.header is False or self._keeps_empty else 2
        if len(head) >= min_rows:
            return
        # A single row that holds a number is no header without data.
        if any(map(has_number, head)):
            raise InputError(
                f"{self._origin} has no rows of data but one. If that is no header, set `header: false`."
            )
        raise NoRowsError(
            f"{self._origin} has no rows of data. Check the file, `skip_rows` and `skip_footer`."
        )

    def add_rows(self, rows: Iterable[NumberedRow]) -> None:
        """Add rows of data, skipping blank ones."""
        fitted = {
            line: self._fit_to_width(line, cells)
            for line, cells in rows
            if any(map(str.strip, cells)) or (self._keeps_empty and len(cells) >= self.width)
        }
        columns = text_columns(list(fitted.values()), self.width)
        self.add_columns(list(fitted), list(map(pc.utf8_trim_whitespace, columns)))

    def add_columns(self, lines: Sequence[int], trimmed: list[pa.Array]) -> None:
        """Add a block of rows that is already split into trimmed columns."""
        self._blocks.append(pa.table(trimmed, names=list(map(str, range(self.width)))))
        self._lines.append(lines)

    def _fit_to_width(self, line: int, cells: list[str]) -> list[str]:
        """Drop a row's trailing empty cells, and refuse a row that is too short or too long."""
        if len(cells) < self.width:
            hint = "The file may be cut off; `skip_footer` leaves out remarks under the table."
        elif any(map(str.strip, cells[self.width :])):
            hint = "Put quotes around a cell that holds the separator, and give every column a name."
        else:
            return cells[: self.width]
        raise InputError(
            f"{self._origin}, {self._unit} {line}: {counted(len(cells), 'cell')} where the table has "
            f"{self.width}: {quoted(cells)}. {hint} "
            "If the layout was misjudged, set `separator` or `skip_rows`."
        )

    def table(self) -> RawTable:
        """Return the collected rows, without empty rows, repeated headers and empty unnamed columns."""
        table = pa.concat_tables(self._blocks)
        lines = np.concatenate(self._lines).astype(np.int64)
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
        raw = RawTable(self._origin, [], [], lines, self._unit)
        for name, column in zip(map(normalise_text, names), table.columns, strict=True):
            if name or pc.any(pc.not_equal(column, "")).as_py():
                raw.names.append(name or f"column {len(raw.names) + 1}")
                raw.columns.append(column)
        if self._row_names:
            raw.ignored = frozenset([0])
        orange.apply_declarations(raw, names, self._declared)
        return raw


def _take_head(rows: Iterator[NumberedRow]) -> list[NumberedRow]:
    """Read rows, and trim their cells, until HEAD_ROWS of them are not blank."""
    taken = []
    filled = 0
    for line, cells in rows:
        trimmed = [cell.strip() for cell in cells]
        taken.append((line, trimmed))
        filled += any(trimmed)
        if filled == HEAD_ROWS:
            break
    return taken


def _rows_equal_to(row: list[str], table: pa.Table) -> Bools:
    """Mark the table's rows that equal `row`."""
    equal = np.ones(len(table), dtype=bool)
    for cell, column in zip(row, table.columns, strict=True):
        # Each of several joined files may have brought its byte order mark.
        equal &= pc.is_in(column, pa.array([cell, f"\ufeff{cell}"])).to_numpy()
        if not equal.any():
            break
    return equal
