"""Which encoding a text file has."""

from __future__ import annotations

import codecs
from pathlib import Path

from charset_normalizer import from_bytes

from bench._datasets.cells import Remarks
from bench._errors import InputError

# The library rates text as prose, and by its default of 0.2 would refuse cells that are full of signs.
_MOST_MESS = 3.0
_CANDIDATES = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def choose_encoding(path: Path, origin: str, given: str | None, remarks: Remarks) -> str:
    content = path.read_bytes()
    found = None if given else from_bytes(content, cp_isolation=_CANDIDATES, threshold=_MOST_MESS).best()
    encoding = codecs.lookup(given or (found.encoding if found else "utf-8")).name
    try:
        content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{origin}, line {line}: not {encoding} text. Set the right `encoding`.") from None
    if given or encoding.startswith("utf"):
        remarks.notes.append(f"Encoding: {encoding}.")
    else:
        remarks.warnings.append(f"The file was read as {encoding}. If letters look wrong, set `encoding`.")
    return "utf-8-sig" if encoding == "utf-8" else encoding
