"""The reader of CSV and other delimited text. Titles and decimal commas mislead `csv.Sniffer`."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.arff import unquote
from bench._formats.layout import HEAD_ROWS, Layout, NumberedRow
from bench._formats.options import SEPARATOR_NAMES, ReadOptions
from bench._formats.raw_table import RawTable, normalise_text

_BATCH_CELLS = 1_000_000
# A line with its number.
_Line = tuple[int, str]
_WEKA_CELL = re.compile(r"(?<![^,;\t\n])'(?:[^'\\\n]|\\.)*'(?![^,;\t\n])")
_R_TEXT = r'"(?:[^"\\]|\\.)*"'


def read_delimited(
    file: TextIO, head: str, origin: str, options: ReadOptions, diagnostics: Diagnostics
) -> RawTable:
    """Read a delimited file, detecting its separator, quoting and header. `head` is its start."""
    skipped = options.skip_rows or 0
    # DOS programs end a file with control-Z.
    lines = _with_standard_quotes((line.rstrip("\x1a") or "\n" for line in islice(file, skipped, None)), head)
    batch = list(islice(lines, HEAD_ROWS))
    # Excel's way to name the separator.
    hint = re.fullmatch(r'"?sep=(.)"?\s*', batch[0]) if batch else None
    separator = options.separator or (hint[1] if hint else _choose_separator(batch))
    diagnostics.format.append(f"Separator: {SEPARATOR_NAMES.get(separator, separator)}.")
    numbered: Iterator[_Line] = islice(enumerate(chain(batch, lines), skipped + 1), 1 if hint else 0, None)
    if options.skip_footer:
        numbered = _without_footer(list(numbered), options.skip_footer, separator)
    rows = _rows(numbered, numbered, separator, origin)
    like_r = separator.isspace() or _is_from_r(head)
    layout = Layout(rows, origin, "line", options, diagnostics, like_r=like_r)
    while block := list(islice(numbered, 1 + _BATCH_CELLS // layout.width)):
        if columns := _read_with_arrow([text for _, text in block], separator, layout.width):
            layout.add_columns(range(block[0][0], block[-1][0] + 1), columns)
        else:
            layout.add_rows(_rows(iter(block), numbered, separator, origin))
    raw = layout.table()
    if len(raw.names) == 1 and separator != " " and separator in raw.names[0]:
        raise InputError(
            f"{origin} has whole rows in quotes, as when a spreadsheet saves a file that it opened as one "
            "column. Split the text into columns there, and save it again."
        )
    raw.separator = separator
    return raw


def _without_footer(lines: list[_Line], count: int, separator: str) -> Iterator[_Line]:
    """Drop the last `count` lines that are not blank, and all after them."""
    filled = [index for index, (_, text) in enumerate(lines) if text.strip(f' \t\n"{separator}')]
    return islice(lines, filled[-count] if count <= len(filled) else 0)


def _read_with_arrow(lines: list[str], separator: str, width: int) -> list[pa.ChunkedArray] | None:
    """Parse a block of plain lines with Arrow, or return None if it needs the csv module.

    Arrow is three times as fast, but takes no ragged rows, padded quotes or runs of spaces.
    """
    text = "".join(lines).encode()
    names = list(map(str, range(width)))
    # It would also take a blank line for a row of empty cells.
    if separator == " " or b'"' in text or "\n" in lines:
        return None
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except ValueError:
        return None
    may_be_padded = b" " in text or b"\t" in text or not text.isascii()
    return list(map(pc.utf8_trim_whitespace, table.columns) if may_be_padded else table.columns)


def _rows(
    lines: Iterator[_Line], rest: Iterator[_Line], separator: str, origin: str
) -> Iterator[NumberedRow]:
    """Parse the rows that start in `lines` with the csv module. The last one may run on into `rest`."""
    taken: list[_Line] = []

    def feed() -> Iterator[str]:
        while True:
            line = next(lines, None)
            if line is None and taken:
                line = next(rest, None)
            if line is None:
                return
            taken.append(line)
            yield line[1]

    # The lenient parser, which padded cells need, lets a stray quote swallow the rows that follow. So a row
    # of several lines is parsed again, strictly.
    padding = re.compile(f'" +(?={re.escape(separator)}|$)')
    try:
        for cells in _csv_rows(feed(), separator):
            if len(taken) > 1:
                list(_csv_rows((padding.sub('"', text) for _, text in taken), separator, strict=True))
            yield taken[0][0], cells
            taken.clear()
    except csv.Error:
        raise InputError(
            f'{origin}, line {taken[0][0]}: a quote (") opens here and is not closed where its cell ends. '
            'Close it, and write a quote inside a cell as "".'
        ) from None


def _csv_rows(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _is_from_r(head: str) -> bool:
    """Return whether R wrote the file: all is quoted but numbers, logical values and NA."""
    bare = re.sub(_R_TEXT, "", head.rpartition("\n")[0]).partition('"')[0]
    return head.startswith('"') and not re.search(r"[^\W\de]", re.sub("NaN|NA|TRUE|FALSE|Inf", "", bare))


def _with_standard_quotes(lines: Iterator[str], head: str) -> Iterator[str]:
    """Convert the quoting of Weka's CSV files and of R's write.table to that of standard CSV."""
    if _is_from_r(head):
        # R's write.csv doubles a quote, and there a backslash before one is plain text.
        if re.search(r'\A"[^"]*" "|\\"[^",;\t\n]|\\""[\t\n]', head):
            lines = (line.replace('\\"', '""') for line in lines)
        # A bare NA is a missing value, while "NA" is text.
        return (re.sub(r'("[^"]*")|\bNA\b', lambda match: match[1] or '""', line) for line in lines)
    if _WEKA_CELL.search(head) and '"' not in _WEKA_CELL.sub("", head.rpartition("\n")[0]):
        return (_WEKA_CELL.sub(_requoted, line) for line in lines)
    return lines


def _requoted(cell: re.Match[str]) -> str:
    return '"' + normalise_text(unquote(cell[0])).replace('"', '""') + '"'


def _choose_separator(lines: list[str]) -> str:
    """Choose the separator that splits most lines into equally many cells.

    A tie goes to the one that is rarer in text.
    """
    lines = [line for line in lines if line.strip()]
    fits = {separator: _separator_fit(lines, separator) for separator in SEPARATOR_NAMES}
    spaced_rows, spaced_width = fits.pop(" ")
    best = max(fits, key=lambda separator: fits[separator][0])
    rows, width = fits[best]
    if spaced_rows > rows and (spaced_width > width or rows < len(lines) / 4):
        return " "
    return best if rows else ","


def _separator_fit(lines: list[str], separator: str) -> tuple[int, int]:
    """Return how many rows have the commonest width above 1 under a separator, and that width."""
    rows = [row for row in _csv_rows(lines, separator) if len(row) > 1]
    if separator.isspace():
        # In "1, 2" the space is padding. A space may also stand inside a cell, and a tab may not.
        enough = any if separator == " " else all
        rows = [row for row in rows if not enough(cell.endswith((",", ";")) for cell in (row[0], row[-2]))]
    widths = Counter(map(len, rows))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
