"""Which encoding a text file has."""

from __future__ import annotations

import codecs
from pathlib import Path

from charset_normalizer import from_bytes

from bench._datasets.cells import Remarks
from bench._errors import InputError

# A table has too few words to tell similar code pages apart, so the first of these that fits is taken.
_USUAL = ["ascii", "utf_8", "cp1252"]
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "cp950"]
_CANDIDATES = [*_USUAL, "utf_16", "utf_16_le", "utf_16_be", "utf_32", *_OTHER_SCRIPTS]


def choose_encoding(path: Path, origin: str, given: str | None, remarks: Remarks) -> str:
    content = path.read_bytes()
    encoding = codecs.lookup(given or _detect(content)).name.replace("ascii", "utf-8")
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
    # The default threshold suits prose. Cells are richer in signs and accents.
    matches = from_bytes(content, cp_isolation=_CANDIDATES, threshold=0.5, preemptive_behaviour=False)
    fitting = [name for match in matches for name in match.could_be_from_charset] or ["utf_8"]
    return next((name for name in _USUAL if name in fitting), fitting[0])
