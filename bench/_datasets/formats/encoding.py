"""Which encoding a text file has."""

from __future__ import annotations

import codecs
from pathlib import Path

from charset_normalizer import from_bytes

from bench._datasets.cells import Remarks
from bench._errors import InputError

# The library rates text as prose, and by its default of 0.2 would refuse cells that are full of signs.
_MOST_MESS = 1.0
# In the order in which they are believed, since nearly any bytes pass for UTF-16.
_CANDIDATES = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be"]


def choose_encoding(path: Path, origin: str, given: str | None, remarks: Remarks) -> str:
    content = path.read_bytes()
    encoding = codecs.lookup(given or _detect(content)).name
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


def _detect(content: bytes) -> str:
    matches = from_bytes(content, cp_isolation=_CANDIDATES, threshold=_MOST_MESS, preemptive_behaviour=False)
    return min(
        (name for each in matches for name in each.could_be_from_charset),
        key=_CANDIDATES.index,
        default="utf_8",
    )
