"""Which encoding a text file has."""

from __future__ import annotations

import codecs
from pathlib import Path

from charset_normalizer import from_bytes

from bench._datasets.cells import Remarks
from bench._errors import InputError

# The library rates text as prose, and would take UTF-8 cells full of signs or accents for another script.
# So each of these is believed up to a higher rating of its mess than the library's 0.2.
_USUAL = {"utf_8": 3.0, "cp1252": 0.45}
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "cp950"]
# With ascii among them, the library would stop at the first East Asian code page that fits.
_CANDIDATES = [*_USUAL, "utf_16", "utf_16_le", "utf_16_be", "utf_32", *_OTHER_SCRIPTS]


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
    matches = from_bytes(content, cp_isolation=_CANDIDATES, threshold=3.0, preemptive_behaviour=False)
    mess = {name: match.chaos for match in matches for name in match.could_be_from_charset}
    usual = [name for name, most in _USUAL.items() if name in mess and mess[name] <= most]
    return [*usual, *mess, "utf_8"][0]
