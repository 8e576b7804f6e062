"""How a text file separates and quotes its cells. `csv.Sniffer` is misled by titles and decimal commas."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from bench._datasets.cells import as_seen
from bench._datasets.formats.arff import unquote
from bench._datasets.reading import SEPARATOR_NAMES

_WEKA_CELL = re.compile(r"(?<![^,;\t\n])'(?:[^'\\\n]|\\.)*'(?![^,;\t\n])")
_R_TEXT = r'"(?:[^"\\]|\\.)*"'


def records(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def is_from_r(head: str) -> bool:
    """R quotes the header and all text, so its only bare words are those for numbers and truth."""
    bare = re.sub(_R_TEXT, "", head.rpartition("\n")[0]).partition('"')[0]
    return head.startswith('"') and not re.search(r"[^\W\de]", re.sub("NaN|NA|TRUE|FALSE|Inf", "", bare))


def with_standard_quotes(lines: Iterator[str], head: str) -> Iterator[str]:
    """The lines with the quoting of Weka's CSV files and R's write.table turned into that of CSV."""
    if is_from_r(head):
        # R's write.csv doubles a quote, and there a backslash before one is plain text.
        if re.search(r'\A"[^"]*" "|\\"[^",;\t\n]|\\""[\t\n]', head):
            lines = (line.replace('\\"', '""') for line in lines)
        # A bare NA is a missing cell, while "NA" is text.
        return (re.sub(r'("[^"]*")|\bNA\b', lambda found: found[1] or '""', line) for line in lines)
    if _WEKA_CELL.search(head) and '"' not in _WEKA_CELL.sub("", head.rpartition("\n")[0]):
        return (_WEKA_CELL.sub(_requoted, line) for line in lines)
    return lines


def _requoted(cell: re.Match[str]) -> str:
    return '"' + as_seen(unquote(cell[0])).replace('"', '""') + '"'


def choose_separator(lines: list[str]) -> str:
    """The one that splits most lines into equally many cells. A tie goes to the one that is rarer in text."""
    lines = [line for line in lines if line.strip()]
    fits = {separator: _fit(lines, separator) for separator in SEPARATOR_NAMES}
    spaced_rows, spaced_width = fits.pop(" ")
    best = max(fits, key=lambda separator: fits[separator][0])
    rows, width = fits[best]
    if spaced_rows > rows and (spaced_width > width or rows < len(lines) / 4):
        return " "
    return best if rows else ","


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """How many rows have the commonest width above 1, and that width."""
    rows = [row for row in records(lines, separator) if len(row) > 1]
    if separator.isspace():
        # In "1, 2" the space is padding. A space may also stand inside a cell, and a tab may not.
        enough = any if separator == " " else all
        rows = [row for row in rows if not enough(cell.endswith((",", ";")) for cell in (row[0], row[-2]))]
    widths = Counter(map(len, rows))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
