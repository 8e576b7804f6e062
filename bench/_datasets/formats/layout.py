"""From the rows of a text file or sheet to named columns, past titles, blanks and repeated headers."""

from __future__ import annotations

from collections import Counter
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._datasets.cells import Cells, Remarks, as_seen, counted, listed
from bench._datasets.formats.header import count_title_rows, has_header
from bench._datasets.formats.rows import Rows
from bench._datasets.reading import Reading
from bench._errors import InputError

_HEAD_ROWS = 200


def arrange(batches: list[Rows], origin: str, unit: str, reading: Reading, remarks: Remarks) -> Cells:
    """Empties `batches` as it goes, so that a large file is not in memory twice."""
    lines = np.concatenate([np.empty(0, np.int64), *(batch.lines for batch in batches)])
    lines = lines[: max(0, len(lines) - reading.skip_footer)]
    if len(lines) < 2:
        raise InputError(f"{origin} has no rows of data. Check the file, `skip_rows` and `skip_footer`.")
    rows = (batch.row(index) for batch in batches for index in range(len(batch)))
    head = list(islice(rows, min(_HEAD_ROWS, len(lines))))
    start = count_title_rows(head, reading) if reading.skip_rows is None else 0
    named = has_header(head[start], head[start + 1 :], reading, f"{origin}, {unit} {lines[start]}")
    if start:
        skipped = f"Skipped {counted(start, unit)} above the table, from {listed(head[0], 1)}."
        (remarks.notes if named else remarks.warnings).append(f"{skipped} `skip_rows` overrides that.")
    if named:
        remarks.notes.append(f"Column names: {unit} {lines[start]}.")
    elif reading.header is None and not reading.columns:
        remarks.warnings.append(
            f"{unit.capitalize()} {lines[start]} looks like data, so the columns are numbered. "
            "If it holds their names, set `header: true`."
        )
    if start + named == len(lines):
        raise InputError(f"{origin} has column names on {unit} {lines[start]}, but no rows of data.")

    header = head[start] if named else []
    for index, batch in enumerate(batches):
        body = batch.select((batch.lines >= lines[start + named]) & (batch.lines <= lines[-1]))
        batches[index] = _without_repeats(body, header, unit, remarks)
    lines = np.concatenate([batch.lines for batch in batches])
    if not len(lines):
        raise InputError(f"{origin} has column names, but no rows of data.")
    if header and _lacks_name_for_row_numbers(header, head[start + 1 :]):
        header = ["", *header]
    width = _width(header, head[start + named :])
    _require_width(batches, width, origin, unit)

    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batches:
        batch = batches.pop(0)
        for position, column in enumerate(chunks):
            column.append(batch.column(position))
    names = [as_seen(name) for name in [*header, *[""] * width][:width]]
    columns = [pa.chunked_array(column, pa.string()) for column in chunks]
    kept = [
        index for index in range(width) if names[index] or pc.any(pc.not_equal(columns[index], "")).as_py()
    ]
    return Cells(
        origin,
        [names[index] or f"column {number}" for number, index in enumerate(kept, 1)],
        [columns[index] for index in kept],
        lines,
        unit,
    )


def _without_repeats(body: Rows, header: list[str], unit: str, remarks: Remarks) -> Rows:
    """Files that were joined end to end have their header more than once."""
    if sum(map(bool, header)) < 2:
        return body
    suspects = np.arange(len(body))
    for position, name in enumerate(header):
        # Each of the joined files may have brought its byte order mark.
        same = pc.is_in(body.select(suspects).column(position), pa.array([name, f"\ufeff{name}"]))
        suspects = suspects[same.to_numpy(zero_copy_only=False)]
        if not len(suspects):
            return body
    remarks.warnings.append(f"Skipped the repeated header on {unit} {listed(body.lines[suspects].tolist())}.")
    return body.select(np.setdiff1d(np.arange(len(body)), suspects))


def _lacks_name_for_row_numbers(header: list[str], body: list[list[str]]) -> bool:
    """R's write.table starts each row, but not the header, with its number."""
    return all(
        len(row) == len(header) + 1 and row[-1] and row[0] == str(number)
        for number, row in enumerate(body, 1)
    )


def _width(header: list[str], body: list[list[str]]) -> int:
    """The cells that a row needs: up to the last one that the header, or a usual row, fills."""
    usual = Counter(map(len, body)).most_common(1)[0][0]
    alike = [header, *(row for row in body if len(row) == (len(header) or usual))]
    return max(position + 1 for row in alike for position, cell in enumerate(row) if cell)


def _require_width(batches: list[Rows], width: int, origin: str, unit: str) -> None:
    for batch in batches:
        wrong = batch.lengths < width
        if (batch.lengths > width).any():
            filled_before = np.concatenate([[0], np.cumsum(pc.binary_length(batch.cells).to_numpy() > 0)])
            surplus = batch.starts + np.minimum(batch.lengths, width)
            wrong |= filled_before[batch.starts + batch.lengths] > filled_before[surplus]
        if wrong.any():
            index = int(wrong.argmax())
            row = batch.row(index)
            mend = (
                "Put quotes around a cell that holds the separator, and give every column a name."
                if len(row) > width
                else "The file may be cut off; `skip_footer` leaves out remarks under the table."
            )
            raise InputError(
                f"{origin}, {unit} {batch.lines[index]}: {counted(len(row), 'cell')} where the table has "
                f"{width}: {listed(row)}. {mend} If the layout was misjudged, set `separator` or `skip_rows`."
            )
