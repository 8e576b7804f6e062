"""Spreadsheets: xlsx, xls and ods."""

from __future__ import annotations

import datetime
import re
import zipfile
import zlib
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bench._datasets import limits
from bench._datasets.cells import Cells, Remarks, fold, listed, spell
from bench._datasets.formats.layout import arrange
from bench._datasets.formats.rows import Rows
from bench._datasets.reading import Reading
from bench._errors import InputError, unknown_name

# A sheet with fewer rows of two or more cells is taken for a cover or a legend.
_TABLE_ROWS = 5
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,8})"[^>]*(?<!/)>')


def read_sheet(path: Path, origin: str, reading: Reading, remarks: Remarks) -> Cells:
    try:
        _refuse_far_cells(path, origin)
        # From a stream, the library goes by the content rather than by the file's extension.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            name, rows = _choose_sheet(book, origin, reading)
    except BaseException as error:
        # On some damaged files the library panics, with an exception class that cannot be imported.
        if not isinstance(error, _DAMAGE) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{origin} cannot be opened as a workbook ({error}). Save it again, without a password."
        ) from None
    remarks.notes.append(f"Sheet: {name}.")
    skipped = reading.skip_rows or 0
    batch = Rows.of(rows[skipped:], range(skipped + 1, len(rows) + 1))
    return arrange([batch], f"{origin}, sheet {name}", "row", reading, remarks)


def _refuse_far_cells(path: Path, origin: str) -> None:
    """One forgotten cell in the far corner of an xlsx sheet would make the library run out of memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        for name in book.namelist():
            if not name.startswith("xl/worksheets/"):
                continue
            letters, rows = {b"A"}, 0
            with book.open(name) as sheet:
                rest = b""
                while block := sheet.read(2**22):
                    found = _FILLED_CELL.findall(rest + block)
                    letters.update(column for column, _ in found)
                    rows, rest = max(rows, int(found[-1][1]) if found else 0), block[-200:]
            last = max(letters, key=lambda column: (len(column), column))
            width = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(last)))
            if rows * width > limits.SHEET_CELLS:
                raise InputError(
                    f"{origin} has a sheet that reaches column {last.decode()} and row {rows:,}, and the "
                    f"limit is {limits.SHEET_CELLS:,} cells. Clear what lies outside the table, or use CSV."
                )


def _choose_sheet(book: CalamineWorkbook, origin: str, reading: Reading) -> tuple[str, list[list[str]]]:
    if reading.sheet is not None:
        by_reference = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
        by_reference |= {fold(name): name for name in book.sheet_names}
        name = by_reference.get(fold(reading.sheet))
        if name is None:
            raise InputError(f"{origin}: sheet: {unknown_name('sheet', reading.sheet, book.sheet_names)}")
        return name, _text_rows(book.get_sheet_by_name(name))
    sheets = {
        about.name: _text_rows(book.get_sheet_by_name(about.name))
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    }
    filled = {name: [sum(map(bool, row)) for row in rows] for name, rows in sheets.items()}
    names = [name for name in sheets if any(filled[name])]
    if not names:
        raise InputError(f"{origin} has no sheet with data.")
    tables = [name for name in names if sum(count >= 2 for count in filled[name]) >= _TABLE_ROWS] or names
    if len(tables) > 1 and reading.target:
        target = fold(reading.target)
        tables = [
            name for name in tables if any(target in map(fold, row) for row in sheets[name][:50])
        ] or tables
    if len(tables) > 1:
        raise InputError(
            f"{origin} has tables on the sheets {listed(tables, 20)}. Set `sheet` to one of them."
        )
    return tables[0], sheets[tables[0]]


def _text_rows(sheet: CalamineSheet) -> list[list[str]]:
    if sheet.start is None:
        return []
    # Rows keep their numbers, but the empty columns to the left are not built.
    return [[] for _ in range(sheet.start[0])] + [list(map(_text, row)) for row in sheet.to_python()]


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return spell(cell)
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)
