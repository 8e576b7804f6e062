"""CSV and its relatives."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc

from bench._datasets.cells import Cells, Remarks
from bench._datasets.formats.layout import arrange
from bench._datasets.formats.rows import Rows
from bench._datasets.reading import SEPARATOR_NAMES, Reading
from bench._errors import InputError

_BATCH_CHARACTERS = 2**22
_SAMPLE_LINES = 200
# Control-Z, with which DOS programs end a file.
_END_MARK = "\x1a"


def read_delimited(path: Path, origin: str, encoding: str, reading: Reading, remarks: Remarks) -> Cells:
    with path.open(encoding=encoding) as file:
        head = list(islice(file, reading.skip_rows or 0, (reading.skip_rows or 0) + _SAMPLE_LINES))
        # Excel's way to name the separator.
        hint = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head else None
        separator = reading.separator or (hint[1] if hint else _choose_separator(head))
        file.seek(0)
        skipped = sum(1 for _ in islice(file, (reading.skip_rows or 0) + bool(hint)))
        batches = list(_batches(file, skipped + 1, separator, origin))
    remarks.notes.append(f"Separator: {SEPARATOR_NAMES.get(separator, separator)}.")
    cells = arrange(batches, origin, "line", reading, remarks)
    if len(cells.names) == 1 and separator != " " and separator in cells.names[0]:
        raise InputError(
            f"{origin} has whole rows in quotes, as when a spreadsheet saves a file that it opened as one "
            "column. Split the text into columns there, and save it again."
        )
    cells.separator = separator
    return cells


def _records(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _choose_separator(lines: list[str]) -> str:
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
    try:
        rows = [row for row in _records(lines, separator) if len(row) > 1]
    except csv.Error:
        rows = [row for line in lines if len(row := line.split(separator)) > 1]
    if separator.isspace():
        # In "1, 2" the space is padding.
        rows = [row for row in rows if not (row[0].endswith((",", ";")) or row[-2].endswith((",", ";")))]
    widths = Counter(map(len, rows))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _batches(file: TextIO, line: int, separator: str, origin: str) -> Iterator[Rows]:
    while lines := file.readlines(_BATCH_CHARACTERS):
        lines[-1] = lines[-1].rstrip(_END_MARK)
        if any('"' in text for text in lines):
            batch, taken = _split_quoted(lines, file, line, separator, origin)
        else:
            batch, taken = _split_plain(lines, line, separator), len(lines)
        line += taken
        yield batch


def _split_plain(lines: list[str], first: int, separator: str) -> Rows:
    """Without quotes a line is a row, and Arrow splits them several times faster than the csv module."""
    text = pa.array(lines, pa.string())
    if separator == " ":
        rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(text))
    else:
        rows = pc.split_pattern(text, separator)
    return Rows.of(rows, range(first, first + len(lines)))


def _split_quoted(
    lines: list[str], rest: TextIO, first: int, separator: str, origin: str
) -> tuple[Rows, int]:
    """The rows that start in `lines`, and how many lines they took: the last one may run on into `rest`."""
    taken: list[str] = []

    def feed() -> Iterator[str]:
        for text in chain(lines, rest):
            taken.append(text)
            yield text

    rows, starts, done = [], [], 0
    try:
        for row in _records(feed(), separator):
            if len(taken) - done > 1:
                _require_closed_quotes(taken[done:], separator)
            rows.append(row)
            starts.append(first + done)
            done = len(taken)
            if done >= len(lines):
                break
    except csv.Error:
        raise InputError(
            f'{origin}, line {first + done}: a quote (") opens here and is not closed where its cell ends. '
            'Close it, and write a quote inside a cell as "".'
        ) from None
    return Rows.of(rows, starts), done


def _require_closed_quotes(lines: list[str], separator: str) -> None:
    """The lenient parser, which padded cells need, lets a stray quote swallow the rows that follow."""
    padding = re.compile(f'" +(?={re.escape(separator)}|$)')
    list(_records((padding.sub('"', line) for line in lines), separator, strict=True))
