"""Spreadsheets: xlsx, xls and ods."""

from __future__ import annotations

import datetime
import re
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bench._diagnostics import Diagnostics
from bench._errors import InputError, unknown_name
from bench._formats.layout import Layout
from bench._formats.options import NewRowsOptions, ReadOptions
from bench._formats.raw_table import RawTable, normalise_name, number_as_text
from bench._wording import quoted

# A sheet with fewer rows of two or more cells is taken for a cover or a legend.
_TABLE_ROWS = 5


def read_sheet(path: Path, origin: str, reading: ReadOptions, diagnostics: Diagnostics) -> RawTable:
    try:
        # From a stream, the library goes by the content rather than by the file's extension.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            name, rows = _choose_sheet(book, origin, reading)
    except BaseException as error:
        # On some damaged files the library panics, with an exception class that cannot be imported.
        if not isinstance(error, CalamineError | OSError) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{origin} cannot be opened as a workbook ({error}). Clear any cell that lies far outside the "
            "table, and save it again without a password."
        ) from None
    diagnostics.format.append(f"Sheet: {name}.")
    if isinstance(reading, NewRowsOptions) and reading.shows_percent:
        _show_percentages(path, name, rows)
    filled = [number for number, row in enumerate(rows, 1) if any(map(str.strip, row))]
    last = max(filled[: -reading.skip_footer], default=0) if reading.skip_footer else None
    body, origin = iter(list(enumerate(rows, 1))[reading.skip_rows : last]), f"{origin}, sheet {name}"
    layout = Layout(body, origin, "row", reading, diagnostics)
    layout.add_rows(body)
    return replace(layout.cells(), stores_numbers=True)


def _show_percentages(path: Path, sheet: str, rows: list[list[str]]) -> None:
    """Only an xlsx file tells which cells these are, and only to a second, slower library."""
    from openpyxl import load_workbook

    with path.open("rb") as file:
        if not (is_zipfile(file) and "[Content_Types].xml" in ZipFile(file).namelist()):
            return
        lines = list(load_workbook(file, read_only=True, data_only=True)[sheet].iter_rows())
        left = min(cell.column for line in lines for cell in line if cell.value is not None)
        for cell in (cell for line in lines for cell in line if type(cell.value) in (int, float)):
            # A sign in quotes or after a backslash is mere decoration.
            if re.search(r'(?<![\\"])%', cell.number_format):
                rows[cell.row - 1][cell.column - left] = f"{Decimal(repr(cell.value)).scaleb(2):f}%"


def _choose_sheet(book: CalamineWorkbook, origin: str, reading: ReadOptions) -> tuple[str, list[list[str]]]:
    if reading.sheet is not None:
        by_reference = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
        by_reference |= {normalise_name(name): name for name in book.sheet_names}
        name = by_reference.get(normalise_name(reading.sheet))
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
        target = normalise_name(reading.target)
        tables = [
            name for name in tables if any(target in map(normalise_name, row) for row in sheets[name][:50])
        ] or tables
    if len(tables) > 1:
        raise InputError(
            f"{origin} has tables on the sheets {quoted(tables, 20)}. Set `sheet` to one of them."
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
        return number_as_text(cell)
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)
