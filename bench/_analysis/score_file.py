"""A user's file of scores, read with the readers of data sets."""

from __future__ import annotations

import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench._arrays import Floats
from bench._datasets.cells import Cells, Remarks, fold
from bench._datasets.column import Column
from bench._datasets.features import Interpreter
from bench._datasets.formats.detect import read_cells
from bench._datasets.formats.unpack import unpack
from bench._datasets.reading import Reading
from bench._errors import InputError

_NAMES_BLOCKS = re.compile(
    r"(data ?set|data|task|problem|block|fold|split|iteration|repetition|run|seed|row|index|id)"
    r"( ?(id|no\.?|number))?|unnamed: 0|#|no\.?"
)
_SUMS_UP = re.compile(r"(grand )?total|sum|(average|avg\.?|mean|median)( rank)?")


def read_scores(path: Path, reading: Reading, remarks: Remarks) -> pd.DataFrame:
    """A column per method. Columns that name the blocks are left out, and so are `reading.drop`."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            plain, origin = unpack(path, str(path), reading.member, Path(scratch))
            cells = read_cells(plain, origin, reading, remarks)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    cells = _without_summaries(cells, remarks)
    dropped, forced = cells.find_all(reading.drop, "drop"), cells.find_all(reading.numeric, "numeric")
    columns = [
        Column.of(name, raw, ()).among_numbers for name, raw in zip(cells.names, cells.columns, strict=True)
    ]
    methods: list[Column] = []
    for position, column in enumerate(columns):
        if position in dropped:
            continue
        reason = None if position in forced else _why_no_method(column, is_leading=not methods)
        if reason is None:
            methods.append(column)
        elif methods or column.parsed.is_number.all():
            remarks.warnings.append(
                f"Column {column.name!r} is left out, as it {reason}. If it holds scores, set "
                f"`numeric: {position + 1}`."
            )
    for column in methods:
        _require_numbers(column, cells)
    if len({column.parsed.units for column in methods}) > 1:
        raise InputError(f"{origin}: only some columns have a % or currency sign. Write all scores alike.")
    interpreter = Interpreter(cells, methods, reading.decimal, remarks)
    scores: list[Floats] = [column.spread(interpreter.numbers(column)) for column in methods]
    values = np.array(scores).reshape(len(methods), len(cells.lines)).T
    return pd.DataFrame(values, columns=[column.name for column in methods])


def _without_summaries(cells: Cells, remarks: Remarks) -> Cells:
    """Papers and spreadsheets put a row of means under the blocks."""
    kept = np.array(
        [not _SUMS_UP.fullmatch(fold(str(cell)).rstrip(":")) for cell in cells.columns[0].to_pylist()]
    )
    for row in np.flatnonzero(~kept):
        remarks.warnings.append(f"Left out {cells.unit} {cells.lines[row]}, which sums up the others.")
    return replace(cells, columns=[column.filter(kept) for column in cells.columns], lines=cells.lines[kept])


def _why_no_method(column: Column, *, is_leading: bool) -> str | None:
    is_number = column.parsed.is_number
    if _NAMES_BLOCKS.fullmatch(fold(column.name)):
        return "names the blocks"
    # A column with a cell such as "0.21 ± 0.02" holds a method's scores, and is refused instead.
    has_decimals = any(re.match(r"[-+]?\d*[.,]\d", text) for text in column.texts())
    if not has_decimals and is_number.sum() < (len(is_number) / 2 if is_leading else min(1, len(is_number))):
        return "holds text"
    if _SUMS_UP.fullmatch(fold(column.name)) and not is_leading:
        return "seems to sum up the others"
    values = column.spread(column.parsed.point)
    if is_leading and len(values) > 2 and values[0] in (0, 1) and (np.diff(values) == 1).all():
        return "numbers the rows"
    return None


def _require_numbers(column: Column, cells: Cells) -> None:
    if not column.parsed.is_number.all():
        row, text = column.first(~column.parsed.is_number)
        raise InputError(
            f"{cells.place(row)}: {text!r} in column {column.name!r} is not a number. Correct it, or leave "
            "the column out with `drop`."
        )
    if (column.codes < 0).any():
        raise InputError(
            f"{cells.place(int(column.codes.argmin()))}: column {column.name!r} has no score. Every method "
            "needs one in every block: fill it in, delete the row, or leave the column out with `drop`."
        )
