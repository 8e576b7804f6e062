"""Reads a user's scores, from a file or a data frame, as a row per block and a column per method."""

from __future__ import annotations

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from bench._analysis.long_scores import ScoreOptions, is_long, read_long
from bench._analysis.score_columns import (
    MEAN_AND_SPREAD,
    count_distinct,
    direction_of,
    holds_text,
    is_metric_name,
    is_row_number,
    name_means,
    parse_scores,
    text_values,
    without_spread,
    without_summaries,
)
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import RawTable, normalise_name
from bench._settings import validate
from bench._wording import quoted


def read_scores(table: RawTable, options: ScoreOptions, diagnostics: Diagnostics) -> pd.DataFrame:
    """Read a table in long or wide form as blocks by methods. A long table's score is named in `attrs`."""
    if is_long(table, options):
        return read_long(table, options, diagnostics)
    return _read_wide(table, options, diagnostics)


def frame_scores(frame: pd.DataFrame, roles: Mapping[str, object]) -> pd.DataFrame:
    """Read a data frame as blocks by methods. A wide one stays as it is, but for spreads beside its means."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"scores must be a pandas DataFrame, but is a {type(frame).__name__}.")
    if frame.empty:
        return frame
    options = validate(ScoreOptions, {**roles, "decimal": "point"}, "compare")
    table = _as_text_table(frame)
    has_repeats = any(_has_repeated_blocks(table, position) for position in range(len(table.names)))
    if not (options.method or options.block or has_repeats or is_long(table, options)):
        _refuse_methods_in_rows(table, 0)
        return frame.replace(MEAN_AND_SPREAD, r"\1", regex=True)
    diagnostics = Diagnostics()
    scores = read_scores(table, options, diagnostics)
    for warning in diagnostics.warnings:
        warnings.warn(warning, stacklevel=3)
    return scores


def _as_text_table(frame: pd.DataFrame) -> RawTable:
    """Turn a frame's values into text, with the named levels of its index as further columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    flat = frame.reset_index(levels) if levels else frame
    columns = [
        pa.chunked_array([pa.array(column.astype("str").tolist(), pa.string(), from_pandas=True)])
        for _, column in flat.items()
    ]
    return RawTable("scores", list(map(str, flat.columns)), columns, np.arange(1, len(flat) + 1), "row")


def with_direction(scores: pd.DataFrame, hint: str, file_stem: str = "") -> tuple[pd.DataFrame, bool]:
    """Return the scores, and whether higher is better.

    That goes by the name of the score, of every column or of the file, or else by each block's metric. Scores
    that differ in direction are turned into losses. If no name tells, the error ends with `hint`, which says
    how to state it.
    """
    for names in _score_names(scores, file_stem):
        directions = {direction_of(name) for name in names}
        if directions in ({True}, {False}):
            return scores, True in directions
    by_block = [direction_of(metric) for metric in scores.attrs.get("metrics", [])]
    if by_block and None not in by_block:
        if all(by_block):
            return scores, True
        losses = scores.mul(np.where(np.array(by_block), -1, 1), axis=0)
        losses.attrs = scores.attrs
        return losses, False
    name = scores.attrs.get("score")
    subject = f"{name!r} is" if name else "the scores are"
    raise InputError(f"Nothing says whether {subject} better when higher or when lower. {hint}")


def require_one_direction(scores: pd.DataFrame, hint: str) -> None:
    """Refuse a stated direction for blocks whose metrics go both ways."""
    metrics = scores.attrs.get("metrics", [])
    if {True, False} <= set(map(direction_of, metrics)):
        raise InputError(
            f"The metrics {quoted(sorted(set(metrics)))} are better in opposite directions. {hint}"
        )


def has_units(scores: pd.DataFrame, file_stem: str = "") -> bool:
    """Return whether the score's name says that it is in the unit of each block's own target."""
    return any(
        all(name_means(name, "in_target_unit") for name in names) for names in _score_names(scores, file_stem)
    )


def _score_names(scores: pd.DataFrame, file_stem: str) -> list[list[str]]:
    """Return the sets of names that may say what the score is, the surest first."""
    name = scores.attrs.get("score")
    if not name:
        return [list(map(str, scores.columns)), [file_stem]]
    if normalise_name(name) in ("score", "value", "result", "mean"):
        return [[name], [file_stem]]
    return [[name]]


def _read_wide(table: RawTable, options: ScoreOptions, diagnostics: Diagnostics) -> pd.DataFrame:
    """Read a column per method, or a row per method if `options.method` says so."""
    keys = [table.find_one(name, "method or block") for name in options.method or options.block]
    table = without_summaries(table, keys[0] if keys else 0, diagnostics)
    columns, inferred_keys = _score_columns(table, options, keys, diagnostics)
    names = [column.name for column in columns]
    if not options.numeric:
        _refuse_metrics_as_methods(table, names)
    scores = pd.DataFrame(parse_scores(columns, table, options.decimal, diagnostics), columns=names)
    if keys or inferred_keys:
        groups = [np.array(text_values(table, key)) for key in keys or inferred_keys]
        scores = scores.groupby(groups, sort=False).mean()
    if options.method:
        return scores.T
    for position, name in enumerate(table.names):
        if name_means(name, "metric_name") and count_distinct(table, position) > 1:
            if len(scores) != len(table.lines):
                raise InputError(
                    f"{table.origin}: column {name!r} has several metrics. Keep the rows of one."
                )
            scores.attrs["metrics"] = text_values(table, position)
    return scores


def _score_columns(
    table: RawTable, options: ScoreOptions, keys: list[int], diagnostics: Diagnostics
) -> tuple[list[RawColumn], list[int]]:
    """Return a wide table's columns of scores, and, if no key is stated, those that name repeated blocks."""
    unused = {*keys, *table.find_all(options.drop, "drop")}
    numeric = table.find_all(options.numeric, "numeric")
    columns: list[RawColumn] = []
    inferred_keys: list[int] = []
    for position in range(len(table.names)):
        if position in unused:
            continue
        column = without_spread(table, position)
        reason = None if position in numeric else _why_no_scores(column, is_leading=not columns)
        if reason is None:
            columns.append(column)
            continue
        could_be_scores = bool(columns) or column.parsed.is_number.all()
        is_averaged_over = bool(keys or inferred_keys) and name_means(column.name, "repeat")
        if could_be_scores and not is_averaged_over:
            diagnostics.warnings.append(
                f"Column {column.name!r} is left out, as it {reason}. If it holds scores, set "
                f"`numeric: {position + 1}`."
            )
        if keys:
            continue
        _refuse_methods_in_rows(table, position)
        # Rows of one data set are not independent, so they count as one block.
        if _has_repeated_blocks(table, position):
            name = table.names[position]
            diagnostics.notes.append(f"Rows with the same {name!r} are averaged into one block.")
            inferred_keys.append(position)
    return columns, inferred_keys


def _why_no_scores(column: RawColumn, *, is_leading: bool) -> str | None:
    """Return why a column is no method's, or None. `is_leading` says that no scores stand to its left."""
    if name_means(column.name, "block", "repeat", "row_number"):
        return "names the blocks"
    if holds_text(column, 0.5 if is_leading else 0):
        return "holds text"
    if name_means(column.name, "size"):
        return "seems to describe the data sets"
    if is_leading:
        return "numbers the rows" if is_row_number(column) else None
    if name_means(column.name, "summary"):
        return "seems to sum up the others"
    if name_means(column.name, "spread") and " " in normalise_name(column.name):
        return "seems to hold the spread of another"
    return None


def _refuse_metrics_as_methods(table: RawTable, names: list[str]) -> None:
    # A name of several words, such as "svm accuracy", may well be a method's.
    if len(names) > 1 and all(is_metric_name(name) and " " not in normalise_name(name) for name in names):
        raise InputError(
            f"{table.origin}: the columns {quoted(names)} look like metrics, which cannot be ranked against "
            "each other. Set `score` to one of them, or `numeric` to each if they are not."
        )


def _refuse_methods_in_rows(table: RawTable, position: int) -> None:
    name = table.names[position]
    if name_means(name, "method") and holds_text(without_spread(table, position)):
        raise InputError(
            f"{table.origin}: column {name!r} seems to name the methods. If the other columns are data sets, "
            f"set `method: {name}`. If they are the methods, set `block: {name}`."
        )


def _has_repeated_blocks(table: RawTable, position: int) -> bool:
    """Return whether the column names blocks, and some of them more than once."""
    return name_means(table.names[position], "block") and count_distinct(table, position) < len(table.lines)
