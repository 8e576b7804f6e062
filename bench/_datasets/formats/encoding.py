"""Which encoding a text file has."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from bench._datasets.cells import Remarks
from bench._errors import InputError

_BLOCK_BYTES = 2**20
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "cp950"]


def choose_encoding(path: Path, origin: str, given: str | None, remarks: Remarks) -> str:
    """An encoding that decodes the whole file."""
    with path.open("rb") as file:
        head = file.read(4096)
    encoding = given or _evident(head)
    if encoding is None and b"\0" in head:
        line = head[: head.index(0)].count(b"\n") + 1
        raise InputError(
            f"{origin}, line {line}: holds a NUL byte, so the file is damaged or no text. "
            "Save it as CSV, TSV, Parquet, ARFF, xlsx or xls."
        )
    if encoding and codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    failure = _first_failure(path, encoding or "utf-8")
    if failure is None:
        remarks.notes.append(f"Encoding: {(encoding or 'utf-8').removesuffix('-sig')}.")
        return encoding or "utf-8"
    line, sample = failure
    if encoding is not None:
        raise InputError(
            f"{origin}, line {line}: not {encoding.removesuffix('-sig')} text. "
            "Set `encoding` to the file's own, such as cp1252, or save the file as UTF-8."
        )
    guess = next(name for name in (*_guesses(sample), "latin-1") if _first_failure(path, name) is None)
    remarks.warnings.append(
        f"Line {line} is not UTF-8, so the file was read as {guess}. If letters look wrong, set `encoding`."
    )
    return guess


def _evident(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero halves of digits and separators.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 and min(even, odd) < max(even, odd) / 10:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _first_failure(path: Path, encoding: str) -> tuple[int, bytes] | None:
    """The first line that does not decode, and the block of bytes around it."""
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    with path.open("rb") as file:
        while True:
            block = file.read(_BLOCK_BYTES)
            try:
                line += decoder.decode(block, final=not block).count("\n")
            except UnicodeDecodeError as error:
                return line + error.object[: error.start].count(b"\n"), block
            except UnicodeError:
                # UTF-16 was asked for, and the byte order mark is missing.
                return line, block
            if not block:
                return None


def _guesses(sample: bytes) -> list[str]:
    # Accents stand alone among ASCII letters. Detectors are unreliable there, and cp1252 is the usual one.
    runs = re.findall(rb"[\x80-\xff]+", sample)
    if sum(map(len, runs)) <= 2 * len(runs):
        return ["cp1252"]
    from charset_normalizer import from_bytes

    words = b" ".join(re.findall(rb"[^,;\t\r\n]*[\x80-\xff][^,;\t\r\n]*", sample[:65536]))
    return [*(match.encoding for match in from_bytes(words, cp_isolation=_OTHER_SCRIPTS)), "cp1252"]
