"""A user's scores, from a file or a data frame, as a row per block and a column per method."""

from __future__ import annotations

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from bench._analysis.long_scores import ScoreReading, is_long, read_long
from bench._analysis.score_columns import (
    MEAN_AND_SPREAD,
    holds_text,
    labels,
    means_only,
    numbers_the_rows,
    scores_in,
    without_summaries,
)
from bench._analysis.score_names import means
from bench._datasets.cells import Cells, Remarks, fold, listed
from bench._datasets.column import Column
from bench._errors import InputError
from bench._settings import validate


def read_scores(
    cells: Cells, reading: ScoreReading, remarks: Remarks, *, higher_is_better: bool
) -> pd.DataFrame:
    if not is_long(cells, reading):
        return _read_wide(cells, reading, remarks)
    scores = read_long(cells, reading, remarks)
    name = scores.attrs["score"]
    is_gain, is_loss = means(name, "gain"), means(name, "loss")
    if is_gain and not is_loss and not higher_is_better:
        remarks.warnings.append(
            f"The lowest {name} ranks first. If higher is better, set `higher_is_better`."
        )
    if is_loss and not is_gain and higher_is_better:
        remarks.warnings.append(f"The highest {name} ranks first, as `higher_is_better` is set.")
    return scores


def frame_scores(frame: pd.DataFrame, roles: Mapping[str, object], *, higher_is_better: bool) -> pd.DataFrame:
    """A wide frame stays as it is, but for the spreads beside its means. So does what is no table at all."""
    if not isinstance(frame, pd.DataFrame) or frame.empty:
        return frame
    reading, remarks = validate(ScoreReading, {**roles, "decimal": "point"}, "compare"), Remarks()
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    flat = frame.reset_index(named) if named else frame
    columns = [
        pa.chunked_array([pa.array(column.astype("str").tolist(), pa.string(), from_pandas=True)])
        for _, column in flat.items()
    ]
    cells = Cells("scores", list(map(str, flat.columns)), columns, np.arange(1, len(flat) + 1), "row")
    if not (reading.method or reading.block or is_long(cells, reading)):
        _refuse_methods_in_rows(cells, 0)
        return frame.replace(MEAN_AND_SPREAD, r"\1", regex=True)
    scores = read_scores(cells, reading, remarks, higher_is_better=higher_is_better)
    for warning in remarks.warnings:
        warnings.warn(warning, stacklevel=3)
    return scores


def _read_wide(cells: Cells, reading: ScoreReading, remarks: Remarks) -> pd.DataFrame:
    """A column per method, or a row per method if `reading.method` says so."""
    keys = [cells.find_one(name, "method or block") for name in reading.method or reading.block]
    cells = without_summaries(cells, keys[0] if keys else 0, remarks)
    unused, forced = (
        {*keys, *cells.find_all(reading.drop, "drop")},
        cells.find_all(reading.numeric, "numeric"),
    )
    columns: list[Column] = []
    for position in (position for position in range(len(cells.names)) if position not in unused):
        column = means_only(cells, position)
        reason = None if position in forced else _why_no_scores(column, is_leading=not columns)
        if reason is None:
            columns.append(column)
        elif (columns or column.parsed.is_number.all()) and not (keys and means(column.name, "repeat")):
            remarks.warnings.append(
                f"Column {column.name!r} is left out, as it {reason}. If it holds scores, set "
                f"`numeric: {position + 1}`."
            )
        if reason and not keys:
            _refuse_methods_in_rows(cells, position)
            _warn_of_repeats(cells, position, remarks)
    names = [column.name for column in columns]
    if len(names) > 1 and all(means(name, "gain", "loss") and " " not in fold(name) for name in names):
        taken_as = "blocks" if reading.method else "methods"
        remarks.warnings.append(
            f"The columns {listed(names)} look like metrics, but are taken as {taken_as}."
        )
    scores = pd.DataFrame(scores_in(columns, cells, reading.decimal, remarks), columns=names)
    if keys:
        scores = scores.groupby([np.array(labels(cells, key)) for key in keys], sort=False).mean()
    return scores.T if reading.method else scores


def _why_no_scores(column: Column, *, is_leading: bool) -> str | None:
    if means(column.name, "block", "repeat", "row"):
        return "names the blocks"
    if holds_text(column, 0.5 if is_leading else 0):
        return "holds text"
    if means(column.name, "summary") and not is_leading:
        return "seems to sum up the others"
    if means(column.name, "spread") and not is_leading and " " in fold(column.name):
        return "seems to hold the spread of another"
    return "numbers the rows" if is_leading and numbers_the_rows(column) else None


def _refuse_methods_in_rows(cells: Cells, position: int) -> None:
    name = cells.names[position]
    if means(name, "method") and holds_text(means_only(cells, position)):
        raise InputError(
            f"{cells.origin}: column {name!r} seems to name the methods. If the other columns are data sets, "
            f"set `method: {name}`. If they are the methods, set `block: {name}`."
        )


def _warn_of_repeats(cells: Cells, position: int, remarks: Remarks) -> None:
    name = cells.names[position]
    if means(name, "block") and len(set(labels(cells, position))) < len(cells.lines):
        remarks.warnings.append(
            f"Rows with the same {name!r} count as independent blocks, which makes the tests too eager. "
            f"Set `block: {name}` to average them."
        )
