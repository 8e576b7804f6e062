"""Choose the reader by a file's content: extensions are often wrong, and downloads have none."""

from __future__ import annotations

import tempfile
from pathlib import Path

from bench._datasets.cells import Cells, Remarks
from bench._datasets.formats.arff import is_arff, read_arff
from bench._datasets.formats.delimited import read_delimited
from bench._datasets.formats.encoding import choose_encoding
from bench._datasets.formats.foreign import refuse_foreign_bytes, refuse_foreign_text
from bench._datasets.formats.libsvm import is_libsvm, read_libsvm
from bench._datasets.formats.parquet import read_parquet
from bench._datasets.formats.sheets import read_sheet
from bench._datasets.formats.unpack import unpack
from bench._datasets.reading import Reading
from bench._errors import InputError

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ROW_SETTINGS = ("separator", "skip_rows", "skip_footer", "header")
_HEAD_SIZE = 2**18


def read_file(path: Path, reading: Reading, remarks: Remarks) -> Cells:
    """The cells of a local file in any format, packed or not."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return read_cells(*unpack(path, str(path), reading.member, Path(scratch)), reading, remarks)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def read_cells(path: Path, origin: str, reading: Reading, remarks: Remarks) -> Cells:
    """Read a file that is not packed."""
    with path.open("rb") as file:
        head = file.read(_HEAD_SIZE)
    refuse_foreign_bytes(head, origin)
    if head.startswith(b"PAR1"):
        _refuse(reading, ("sheet", "encoding", *_ROW_SETTINGS), origin, "Parquet")
        cells = read_parquet(path, origin, reading, remarks)
    elif head.startswith(_WORKBOOK_MAGIC):
        _refuse(reading, ("encoding", "separator"), origin, "a workbook")
        cells = read_sheet(path, origin, reading, remarks)
    else:
        _refuse(reading, ("sheet",), origin, "text")
        cells = _read_text(path, origin, reading, remarks)
    if reading.columns and len(reading.columns) != len(cells.names):
        raise InputError(
            f"{origin} has {len(cells.names)} columns, but `columns` names {len(reading.columns)}."
        )
    cells.names = list(reading.columns or cells.names)
    return cells


def _read_text(path: Path, origin: str, reading: Reading, remarks: Remarks) -> Cells:
    with path.open(encoding=choose_encoding(path, origin, reading.encoding, remarks)) as file:
        head = file.read(_HEAD_SIZE)
        file.seek(0)
        refuse_foreign_text(head, origin)
        if is_arff(head):
            _refuse(reading, _ROW_SETTINGS, origin, "ARFF")
            return read_arff(file, origin, reading.missing, remarks)
        if is_libsvm(head) and reading.separator is None:
            _refuse(reading, _ROW_SETTINGS, origin, "libsvm")
            return read_libsvm(file, origin, remarks)
        return read_delimited(file, head, origin, reading, remarks)


def _refuse(reading: Reading, settings: tuple[str, ...], origin: str, kind: str) -> None:
    for setting in settings:
        if setting in reading.choices():
            raise InputError(f"{origin} is {kind}, where `{setting}` has no meaning. Remove the setting.")
