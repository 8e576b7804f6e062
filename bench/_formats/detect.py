"""Choosing a file's reader by its content, since extensions are often wrong.

A format that has no reader is refused by its name.
"""

from __future__ import annotations

import codecs
import re
import tempfile
from pathlib import Path

import filetype
from charset_normalizer import from_bytes

from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.arff import is_arff, read_arff
from bench._formats.delimited import read_delimited
from bench._formats.libsvm import is_libsvm, read_libsvm
from bench._formats.options import ReadOptions
from bench._formats.parquet import read_parquet
from bench._formats.raw_table import RawTable
from bench._formats.sheets import read_sheet
from bench._formats.unpack import unpack

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ROW_SETTINGS = ("separator", "skip_rows", "skip_footer", "header")
_HEAD_SIZE = 2**18
# The library rates text as prose, and by its default of 0.2 would refuse cells that are full of signs.
_MAX_MESS = 1.0
# In the order in which they are believed, since nearly any bytes pass for UTF-16.
_ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be"]
_SAVE_AS = "Save the table as CSV, Parquet, ARFF or xlsx."
# The formats of statistics programs, which libraries of file types do not know.
_BINARY = {
    "an R data file (.rds or .RData)": rb"RD[XAB][23]\n|X\n\0\0\0",
    "an SPSS file": rb"\$FL[23]",
    "a Stata file": rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an HDF5 file": rb"\x89HDF",
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an Arrow or Feather file": rb"(ARROW1|FEA1)\0",
    "an ORC or Avro file": rb"ORC[\0-\x08\x0a\x11]|Obj\x01",
}
_DATABASES = {"SQLite": rb"SQLite format 3\0", "DuckDB": rb"(?s).{8}DUCK.{4}\0{4}"}
_TEXT = {
    "JSON": r'\[\s*[\[{]|\{\s*"',
    "XML": r"<\?xml",
    "PDF": r"%PDF",
    "a Markdown table": r"(.*\n){1,5}\|? *:?-{3,}:? *\|",
    "a LaTeX table": r"(%.*\n)*\\(begin\{tab|documentclass)",
    "a Matrix Market file": r"%%MatrixMarket",
    "R code": r"structure\(list\(",
    "a file of time series (.ts)": r"([#%].*\n)*@problemName",
}


def read_file(path: Path, options: ReadOptions, diagnostics: Diagnostics) -> RawTable:
    """Read a local file in any format, unpacking it first if it is compressed or an archive."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return read_unpacked(
                *unpack(path, str(path), options.member, Path(scratch)), options, diagnostics
            )
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def read_unpacked(path: Path, origin: str, options: ReadOptions, diagnostics: Diagnostics) -> RawTable:
    """Read a file that is not packed."""
    with path.open("rb") as file:
        head = file.read(_HEAD_SIZE)
    _refuse_unsupported_bytes(head, origin)
    if head.startswith(b"PAR1"):
        refuse_settings(options, ("sheet", "encoding", *_ROW_SETTINGS), origin, "Parquet")
        raw = read_parquet(path, origin, options, diagnostics)
    elif head.startswith(_WORKBOOK_MAGIC):
        refuse_settings(options, ("encoding", "separator"), origin, "a workbook")
        raw = read_sheet(path, origin, options, diagnostics)
    else:
        refuse_settings(options, ("sheet",), origin, "text")
        raw = _read_text(path, origin, options, diagnostics)
    if options.columns and len(options.columns) != len(raw.names):
        raise InputError(
            f"{origin} has {len(raw.names)} columns, but `columns` names {len(options.columns)}."
        )
    raw.names = list(options.columns or raw.names)
    return raw


def _read_text(path: Path, origin: str, options: ReadOptions, diagnostics: Diagnostics) -> RawTable:
    """Read a text file as ARFF, libsvm or delimited text."""
    with path.open(encoding=_choose_encoding(path, origin, options.encoding, diagnostics)) as file:
        head = file.read(_HEAD_SIZE)
        file.seek(0)
        _refuse_unsupported_text(head, origin)
        if is_arff(head):
            refuse_settings(options, _ROW_SETTINGS, origin, "ARFF")
            return read_arff(file, origin, options.missing, diagnostics)
        if is_libsvm(head) and options.separator is None:
            refuse_settings(options, _ROW_SETTINGS, origin, "libsvm")
            return read_libsvm(file, origin, diagnostics)
        return read_delimited(file, head, origin, options, diagnostics)


def refuse_settings(options: ReadOptions, settings: tuple[str, ...], origin: str, kind: str) -> None:
    """Raise InputError if the user has set one of `settings`, which do not apply to this format."""
    for setting in settings:
        if setting in options.non_defaults():
            raise InputError(f"{origin} is {kind}, where `{setting}` has no meaning. Remove the setting.")


def _choose_encoding(path: Path, origin: str, given: str | None, diagnostics: Diagnostics) -> str:
    """Return the given or detected encoding, after checking that it decodes the whole file."""
    content = path.read_bytes()
    encoding = codecs.lookup(given or _detect_encoding(content)).name
    try:
        content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{origin}, line {line}: not {encoding} text. Set the right `encoding`.") from None
    if given or encoding.startswith("utf"):
        diagnostics.format.append(f"Encoding: {encoding}.")
    else:
        diagnostics.notes.append(f"The file was read as {encoding}. If letters look wrong, set `encoding`.")
    return "utf-8-sig" if encoding == "utf-8" else encoding


def _detect_encoding(content: bytes) -> str:
    # UTF-16 without a byte order mark can be all ASCII too, but has NULs.
    if content.isascii() and b"\0" not in content:
        return "utf_8"
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=_MAX_MESS, preemptive_behaviour=False)
    fitting = {name for match in matches for name in match.could_be_from_charset}
    return min(fitting, key=_ENCODINGS.index, default="utf_8")


def is_web_page(head: str) -> bool:
    """Return whether a text starts like HTML."""
    start = r"(?is)\W{0,3}?\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?"
    return bool(
        re.match(start + r"<(!doctype\s+html|html|head|body|title|meta|script|h1|div|table)[\s>]", head)
    )


def _refuse_unsupported_bytes(head: bytes, origin: str) -> None:
    """Raise InputError, naming the format, for a binary file that has no reader."""
    for name, start in _DATABASES.items():
        if re.match(start, head):
            file = origin if Path(origin).is_file() else "FILE"
            raise InputError(
                f"{origin} is a {name} database. In place of `path`, give a query, as in "
                f'{{sql: "select * from TABLE", connection: "{name.lower()}:///{file}"}}.'
            )
    for name, start in _BINARY.items():
        if re.match(start, head):
            raise InputError(f"{origin} is {name}, which benchgrid does not read. {_SAVE_AS}")
    # Only a file with a NUL is asked about, or a header such as "BMI,age" would pass for a bitmap.
    extension = filetype.guess_extension(head) if b"\0" in head else None
    if extension not in (None, "zip", "xlsx", "xls", "ods"):
        raise InputError(f"{origin} is a .{extension} file, which benchgrid does not read. {_SAVE_AS}")


def _refuse_unsupported_text(head: str, origin: str) -> None:
    """Raise InputError, naming the format, for text that is no table."""
    if is_web_page(head):
        raise InputError(f"{origin} is a web page, not a table. Use the page's link to the raw file.")
    if head.startswith("version https://git-lfs"):
        raise InputError(f"{origin} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    for name, start in _TEXT.items():
        if re.match(start, head.lstrip()):
            raise InputError(f"{origin} is {name}, which benchgrid does not read. {_SAVE_AS}")
    if "\0" in head:
        line = head.count("\n", 0, head.index("\0")) + 1
        raise InputError(f"{origin}, line {line}: holds a NUL, so the file is damaged or no text. {_SAVE_AS}")
