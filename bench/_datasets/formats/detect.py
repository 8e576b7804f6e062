"""Choose the reader by a file's content: extensions are often wrong, and downloads have none."""

from __future__ import annotations

import re
from pathlib import Path

from bench._datasets.cells import Cells, Remarks
from bench._datasets.formats.arff import is_arff, read_arff
from bench._datasets.formats.delimited import read_delimited
from bench._datasets.formats.encoding import choose_encoding
from bench._datasets.formats.parquet import read_parquet
from bench._datasets.formats.sheets import read_sheet
from bench._datasets.reading import Reading
from bench._errors import InputError

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ROW_SETTINGS = ("separator", "skip_rows", "skip_footer", "header")
_HEAD_CHARACTERS = 2**18


def is_web_page(head: str) -> bool:
    start = r"(?is)\W{0,3}?\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?"
    return bool(
        re.match(start + r"<(!doctype\s+html|html|head|body|title|meta|script|h1|div|table)[\s>]", head)
    )


def read_cells(path: Path, origin: str, reading: Reading, remarks: Remarks) -> Cells:
    """Read a file that is not packed."""
    cells = _read(path, origin, reading, remarks)
    if reading.columns:
        if len(reading.columns) != len(cells.names):
            raise InputError(
                f"{origin} has {len(cells.names)} columns, but `columns` names {len(reading.columns)}."
            )
        cells.names = list(reading.columns)
    return cells


def _read(path: Path, origin: str, reading: Reading, remarks: Remarks) -> Cells:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        _refuse(reading, ("sheet", "encoding", *_ROW_SETTINGS), origin, "Parquet")
        return read_parquet(path, origin, reading, remarks)
    if magic in _WORKBOOK_MAGIC:
        _refuse(reading, ("encoding", "separator"), origin, "a workbook")
        return read_sheet(path, origin, reading, remarks)
    encoding = choose_encoding(path, origin, reading.encoding, remarks)
    with path.open(encoding=encoding) as text:
        head = text.read(_HEAD_CHARACTERS)
    if is_arff(head):
        _refuse(reading, ("sheet", *_ROW_SETTINGS), origin, "ARFF")
        return read_arff(path, origin, encoding, remarks)
    if is_web_page(head):
        raise InputError(f"{origin} is a web page, not a table. Use the page's link to the raw file.")
    if re.match(r'\s*(\[\s*[\[{]|\{\s*"|<\?xml|%PDF)', head):
        raise InputError(f"{origin} is JSON, XML or PDF. Save the table as CSV, Parquet, ARFF or xlsx.")
    if head.startswith("version https://git-lfs"):
        raise InputError(f"{origin} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    _refuse(reading, ("sheet",), origin, "text")
    return read_delimited(path, origin, encoding, reading, remarks)


def _refuse(reading: Reading, settings: tuple[str, ...], origin: str, kind: str) -> None:
    for setting in settings:
        if setting in reading.choices():
            raise InputError(f"{origin} is {kind}, where `{setting}` has no meaning. Remove the setting.")
