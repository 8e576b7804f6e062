"""The reader of spreadsheets: xlsx, xls and ods."""

from __future__ import annotations

import datetime
import re
from dataclasses import replace
from decimal import Decimal
from itertools import chain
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


def read_sheet(path: Path, origin: str, options: ReadOptions, diagnostics: Diagnostics) -> RawTable:
    """Read the workbook's sheet that `sheet` names, or else its only sheet with a table."""
    try:
        # From a stream, the library goes by the content rather than by the file's extension.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            name, rows = _choose_sheet(book, origin, options)
    except BaseException as error:
        # On some damaged files the library panics, with an exception class that cannot be imported.
        if not isinstance(error, CalamineError | OSError) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{origin} cannot be opened as a workbook ({error}). Clear any cell that lies far outside the "
            "table, and save it again without a password."
        ) from None
    diagnostics.format.append(f"Sheet: {name}.")
    if isinstance(options, NewRowsOptions) and options.shows_percent:
        _show_percentages(path, name, rows)
    filled = [number for number, row in enumerate(rows, 1) if any(map(str.strip, row))]
    last = max(filled[: -options.skip_footer], default=0) if options.skip_footer else None
    body = iter(list(enumerate(rows, 1))[options.skip_rows : last])
    layout = Layout(body, f"{origin}, sheet {name}", "row", options, diagnostics)
    layout.add_rows(body)
    return replace(layout.table(), stores_numbers=True)


def _show_percentages(path: Path, sheet: str, rows: list[list[str]]) -> None:
    """Rewrite the cells that are formatted as percentages as they are shown, such as 90%.

    Only an xlsx file tells which cells these are, and only to a second, slower library.
    """
    from openpyxl import load_workbook

    with path.open("rb") as file:
        if not (is_zipfile(file) and "[Content_Types].xml" in ZipFile(file).namelist()):
            return
        lines = list(load_workbook(file, read_only=True, data_only=True)[sheet].iter_rows())
        left = min(cell.column for line in lines for cell in line if cell.value is not None)
        for cell in chain.from_iterable(lines):
            # A sign in quotes or after a backslash is mere decoration.
            if type(cell.value) in (int, float) and re.search(r'(?<![\\"])%', cell.number_format):
                rows[cell.row - 1][cell.column - left] = f"{Decimal(repr(cell.value)).scaleb(2):f}%"


def _choose_sheet(book: CalamineWorkbook, origin: str, options: ReadOptions) -> tuple[str, list[list[str]]]:
    """Return the name and the rows of the sheet to read. Among several tables, the target decides."""
    if options.sheet is not None:
        by_reference = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
        by_reference |= {normalise_name(name): name for name in book.sheet_names}
        name = by_reference.get(normalise_name(options.sheet))
        if name is None:
            raise InputError(f"{origin}: sheet: {unknown_name('sheet', options.sheet, book.sheet_names)}")
        return name, _text_rows(book.get_sheet_by_name(name))
    sheets = {
        metadata.name: _text_rows(book.get_sheet_by_name(metadata.name))
        for metadata in book.sheets_metadata
        if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible
    }
    filled = {name: [sum(map(bool, row)) for row in rows] for name, rows in sheets.items()}
    names = [name for name in sheets if any(filled[name])]
    if not names:
        raise InputError(f"{origin} has no sheet with data.")
    tables = [name for name in names if sum(count >= 2 for count in filled[name]) >= _TABLE_ROWS] or names
    if len(tables) > 1 and options.target:
        target = normalise_name(options.target)
        with_target = [
            name for name in tables if any(target in map(normalise_name, row) for row in sheets[name][:50])
        ]
        tables = with_target or tables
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
    """Format a cell as a CSV export would have it."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return number_as_text(cell)
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)
