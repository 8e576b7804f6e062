"""From the rows of a text file or sheet to named columns, past blanks and repeated headers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Bools
from bench._datasets.cells import Cells, Remarks, as_seen, counted, listed, text_columns
from bench._datasets.errors import NoRowsError
from bench._datasets.formats.header import Heading, Row
from bench._datasets.formats.orange import apply_declarations
from bench._errors import InputError


class Layout:
    """Collects the rows under a heading, in blocks."""

    def __init__(self, heading: Heading, origin: str, unit: str) -> None:
        self._heading, self._origin, self._unit = heading, origin, unit
        # A row needs cells up to the last one that the header, or a usual row, fills.
        usual = (
            len(heading.names)
            or Counter(len(cells) for _, cells in heading.body if any(cells)).most_common(1)[0][0]
        )
        alike = [heading.names, *(cells for _, cells in heading.body if len(cells) == usual)]
        self.width = max(position + 1 for row in alike for position, cell in enumerate(row) if cell)
        self._blocks: list[pa.Table] = []
        self._lines: list[Sequence[int]] = []
        self.add_rows(heading.body)

    def add_rows(self, rows: Iterable[Row]) -> None:
        fitted = {
            line: self._fit(line, cells)
            for line, cells in rows
            if any(map(str.strip, cells)) or (self._heading.keeps_empty and len(cells) >= self.width)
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
            f"{self.width}: {listed(cells)}. {mend} "
            "If the layout was misjudged, set `separator` or `skip_rows`."
        )

    def cells(self, remarks: Remarks) -> Cells:
        table, lines = pa.concat_tables(self._blocks), np.concatenate(self._lines).astype(np.int64)
        names = [*self._heading.names, *[""] * self.width][: self.width]
        skipped = _rows_equal_to([""] * self.width, table) & (not self._heading.keeps_empty)
        # Files that were joined end to end have their header more than once.
        if sum(map(bool, names)) > 1 and (repeats := _rows_equal_to(names, table)).any():
            remarks.warnings.append(
                f"Skipped the repeated header on {self._unit} {listed(lines[repeats].tolist())}."
            )
            skipped |= repeats
        if skipped.all():
            raise NoRowsError(f"{self._origin} has column names, but no rows of data.")
        if skipped.any():
            table, lines = table.filter(~skipped), lines[~skipped]
        cells = Cells(self._origin, [], [], lines, self._unit)
        for name, column in zip(map(as_seen, names), table.columns, strict=True):
            if name or pc.any(pc.not_equal(column, "")).as_py():
                cells.names.append(name or f"column {len(cells.names) + 1}")
                cells.columns.append(column)
        if self._heading.has_row_names:
            cells.ignored = frozenset([0])
        apply_declarations(cells, names, self._heading.declarations)
        return cells


def _rows_equal_to(row: list[str], table: pa.Table) -> Bools:
    equal = np.ones(len(table), dtype=bool)
    for cell, column in zip(row, table.columns, strict=True):
        # Each of several joined files may have brought its byte order mark.
        equal &= pc.is_in(column, pa.array([cell, f"\ufeff{cell}"])).to_numpy()
        if not equal.any():
            break
    return equal
