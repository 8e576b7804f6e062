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
    direction_of,
    holds_text,
    labels,
    means,
    means_only,
    numbers_the_rows,
    scores_in,
    without_summaries,
)
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import RawTable, normalise_name
from bench._settings import validate
from bench._wording import quoted


def read_scores(cells: RawTable, reading: ScoreReading, diagnostics: Diagnostics) -> pd.DataFrame:
    """Blocks by methods. A long table's score is named in `attrs`."""
    return (read_long if is_long(cells, reading) else _read_wide)(cells, reading, diagnostics)


def frame_scores(frame: pd.DataFrame, roles: Mapping[str, object]) -> pd.DataFrame:
    """A wide frame stays as it is, but for the spreads beside its means."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"scores must be a pandas DataFrame, but is a {type(frame).__name__}.")
    if frame.empty:
        return frame
    reading, diagnostics = validate(ScoreReading, {**roles, "decimal": "point"}, "compare"), Diagnostics()
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    flat = frame.reset_index(named) if named else frame
    columns = [
        pa.chunked_array([pa.array(column.astype("str").tolist(), pa.string(), from_pandas=True)])
        for _, column in flat.items()
    ]
    cells = RawTable("scores", list(map(str, flat.columns)), columns, np.arange(1, len(flat) + 1), "row")
    has_runs = any(_repeated_blocks(cells, position, Diagnostics()) for position in range(len(columns)))
    if not (reading.method or reading.block or has_runs or is_long(cells, reading)):
        _refuse_methods_in_rows(cells, 0)
        return frame.replace(MEAN_AND_SPREAD, r"\1", regex=True)
    scores = read_scores(cells, reading, diagnostics)
    for warning in diagnostics.warnings:
        warnings.warn(warning, stacklevel=3)
    return scores


def is_higher_better(scores: pd.DataFrame, ask: str, file_stem: str = "") -> bool:
    """By the name of the score, of every column, or else of the file. `ask` says how to settle it."""
    name = scores.attrs.get("score")
    for names in _names_of_score(scores, file_stem):
        if (directions := set(map(direction_of, names))) in ({True}, {False}):
            return True in directions
    about = f"{name!r} is" if name else "the scores are"
    raise InputError(f"Nothing says whether {about} better when higher or when lower. {ask}")


def has_units(scores: pd.DataFrame, file_stem: str = "") -> bool:
    """Whether the score's name says that it is in the unit of each block's own target."""
    return any(all(means(name, "amount") for name in names) for names in _names_of_score(scores, file_stem))


def _names_of_score(scores: pd.DataFrame, file_stem: str) -> list[list[str]]:
    name = scores.attrs.get("score")
    sources = [[name]] if name else [list(map(str, scores.columns))]
    is_vague = not name or normalise_name(name) in ("score", "value", "result", "mean")
    return [*sources, [file_stem]] if is_vague else sources


def _read_wide(cells: RawTable, reading: ScoreReading, diagnostics: Diagnostics) -> pd.DataFrame:
    """A column per method, or a row per method if `reading.method` says so."""
    keys = [cells.find_one(name, "method or block") for name in reading.method or reading.block]
    cells = without_summaries(cells, keys[0] if keys else 0, diagnostics)
    unused, forced = (
        {*keys, *cells.find_all(reading.drop, "drop")},
        cells.find_all(reading.numeric, "numeric"),
    )
    columns: list[RawColumn] = []
    repeated: list[int] = []
    for position in (position for position in range(len(cells.names)) if position not in unused):
        column = means_only(cells, position)
        reason = None if position in forced else _why_no_scores(column, is_leading=not columns)
        if reason is None:
            columns.append(column)
        elif (columns or column.parsed.is_number.all()) and not (
            (keys or repeated) and means(column.name, "repeat")
        ):
            diagnostics.warnings.append(
                f"Column {column.name!r} is left out, as it {reason}. If it holds scores, set "
                f"`numeric: {position + 1}`."
            )
        if reason and not keys:
            _refuse_methods_in_rows(cells, position)
            repeated += _repeated_blocks(cells, position, diagnostics)
    names = [column.name for column in columns]
    if (
        len(names) > 1
        and not forced
        and all(means(name, "gain", "loss") and " " not in normalise_name(name) for name in names)
    ):
        raise InputError(
            f"{cells.origin}: the columns {quoted(names)} look like metrics, which cannot be ranked against "
            "each other. Set `score` to one of them, or `numeric` to each if they are not."
        )
    scores = pd.DataFrame(scores_in(columns, cells, reading.decimal, diagnostics), columns=names)
    if keys := keys or repeated:
        scores = scores.groupby([np.array(labels(cells, key)) for key in keys], sort=False).mean()
    return scores.T if reading.method else scores


def _why_no_scores(column: RawColumn, *, is_leading: bool) -> str | None:
    if means(column.name, "block", "repeat", "row"):
        return "names the blocks"
    if holds_text(column, 0.5 if is_leading else 0):
        return "holds text"
    if means(column.name, "summary") and not is_leading:
        return "seems to sum up the others"
    if means(column.name, "spread") and not is_leading and " " in normalise_name(column.name):
        return "seems to hold the spread of another"
    return "numbers the rows" if is_leading and numbers_the_rows(column) else None


def _refuse_methods_in_rows(cells: RawTable, position: int) -> None:
    name = cells.names[position]
    if means(name, "method") and holds_text(means_only(cells, position)):
        raise InputError(
            f"{cells.origin}: column {name!r} seems to name the methods. If the other columns are data sets, "
            f"set `method: {name}`. If they are the methods, set `block: {name}`."
        )


def _repeated_blocks(cells: RawTable, position: int, diagnostics: Diagnostics) -> list[int]:
    """Rows of one data set are not independent, so they count as one block."""
    name = cells.names[position]
    if not means(name, "block") or len(set(labels(cells, position))) == len(cells.lines):
        return []
    diagnostics.notes.append(f"Rows with the same {name!r} are averaged into one block.")
    return [position]
