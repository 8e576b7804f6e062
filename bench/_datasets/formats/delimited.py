"""CSV and its relatives."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from bench._datasets.cells import Cells, Remarks
from bench._datasets.formats.dialect import choose_separator, is_from_r, records, with_standard_quotes
from bench._datasets.formats.header import HEAD_ROWS, Row, read_heading
from bench._datasets.formats.layout import Layout
from bench._datasets.reading import SEPARATOR_NAMES, Reading
from bench._errors import InputError

_BATCH_CELLS = 1_000_000
# A line with its number.
_Line = tuple[int, str]


def read_delimited(file: TextIO, head: str, origin: str, reading: Reading, remarks: Remarks) -> Cells:
    skipped = reading.skip_rows or 0
    # DOS programs end a file with control-Z.
    lines = with_standard_quotes((line.rstrip("\x1a") or "\n" for line in islice(file, skipped, None)), head)
    batch = list(islice(lines, HEAD_ROWS))
    # Excel's way to name the separator.
    hint = re.fullmatch(r'"?sep=(.)"?\s*', batch[0]) if batch else None
    separator = reading.separator or (hint[1] if hint else choose_separator(batch))
    remarks.notes.append(f"Separator: {SEPARATOR_NAMES.get(separator, separator)}.")
    numbered: Iterator[_Line] = islice(enumerate(chain(batch, lines), skipped + 1), 1 if hint else 0, None)
    if reading.skip_footer:
        numbered = _without_footer(list(numbered), reading.skip_footer, separator)
    rows, like_r = _rows(numbered, numbered, separator, origin), separator.isspace() or is_from_r(head)
    layout = Layout(read_heading(rows, origin, "line", reading, remarks, like_r=like_r), origin, "line")
    while block := list(islice(numbered, 1 + _BATCH_CELLS // layout.width)):
        if columns := _regular_columns([text for _, text in block], separator, layout.width):
            layout.add_columns(range(block[0][0], block[-1][0] + 1), columns)
        else:
            layout.add_rows(_rows(iter(block), numbered, separator, origin))
    cells = layout.cells(remarks)
    if len(cells.names) == 1 and separator != " " and separator in cells.names[0]:
        raise InputError(
            f"{origin} has whole rows in quotes, as when a spreadsheet saves a file that it opened as one "
            "column. Split the text into columns there, and save it again."
        )
    cells.separator = separator
    return cells


def _without_footer(lines: list[_Line], count: int, separator: str) -> Iterator[_Line]:
    filled = [index for index, (_, text) in enumerate(lines) if text.strip(f' \t\n"{separator}')]
    return islice(lines, filled[-count] if count <= len(filled) else 0)


def _regular_columns(lines: list[str], separator: str, width: int) -> list[pa.ChunkedArray] | None:
    """Arrow is three times as fast as the csv module, but takes no ragged rows, padded quotes or spaces."""
    text, names = "".join(lines).encode(), list(map(str, range(width)))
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


def _rows(lines: Iterator[_Line], rest: Iterator[_Line], separator: str, origin: str) -> Iterator[Row]:
    """The rows that start in `lines`. The last one may run on into `rest`."""
    taken: list[_Line] = []

    def feed() -> Iterator[str]:
        while line := next(lines, None) or (next(rest, None) if taken else None):
            taken.append(line)
            yield line[1]

    # The lenient parser, which padded cells need, lets a stray quote swallow the rows that follow.
    padding = re.compile(f'" +(?={re.escape(separator)}|$)')
    try:
        for cells in records(feed(), separator):
            if len(taken) > 1:
                list(records((padding.sub('"', text) for _, text in taken), separator, strict=True))
            yield taken[0][0], cells
            taken.clear()
    except csv.Error:
        raise InputError(
            f'{origin}, line {taken[0][0]}: a quote (") opens here and is not closed where its cell ends. '
            'Close it, and write a quote inside a cell as "".'
        ) from None
