"""Formats that benchgrid does not read, so that a refusal can name them."""

from __future__ import annotations

import re

import filetype

from bench._errors import InputError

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


def is_web_page(head: str) -> bool:
    start = r"(?is)\W{0,3}?\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?"
    return bool(
        re.match(start + r"<(!doctype\s+html|html|head|body|title|meta|script|h1|div|table)[\s>]", head)
    )


def refuse_foreign_bytes(head: bytes, origin: str) -> None:
    for name, start in _BINARY.items():
        if re.match(start, head):
            raise InputError(f"{origin} is {name}, which benchgrid does not read. {_SAVE_AS}")
    # Only a file with a NUL is asked about, or a header such as "BMI,age" would pass for a bitmap.
    extension = filetype.guess_extension(head) if b"\0" in head else None
    if extension not in (None, "zip", "xlsx", "xls", "ods"):
        raise InputError(f"{origin} is a .{extension} file, which benchgrid does not read. {_SAVE_AS}")


def refuse_foreign_text(head: str, origin: str) -> None:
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
