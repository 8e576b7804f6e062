"""Tables of scores in long form: a row for each method and block, or for each run of one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import field_validator

from bench._analysis.score_columns import (
    holds_text,
    labels,
    means,
    means_only,
    numbers_the_rows,
    only_rows,
    scores_in,
    without_summaries,
)
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import ReadOptions
from bench._formats.raw_table import RawTable, normalise_name
from bench._wording import quoted


class ScoreReading(ReadOptions):
    """Several columns together may name a method or a block."""

    method: tuple[str, ...] = ()
    block: tuple[str, ...] = ()
    score: str | None = None

    @field_validator("method", "block", mode="before")
    @classmethod
    def _one_or_more(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given


@dataclass
class _Parts:
    """Positions of columns, by the part that they play."""

    method: list[int]
    block: list[int]
    # Other columns that say what a row is about, and columns that may hold the score.
    keys: list[int]
    numbers: list[int]


def is_long(cells: RawTable, reading: ScoreReading) -> bool:
    parts = _sort_columns(cells, reading)
    if reading.score is not None:
        return True
    if parts.method:
        has_block = bool(parts.block) or any(means(cells.names[key], "block") for key in parts.keys)
        return has_block or len(set(_joined(cells, parts.method))) < len(cells.lines)
    # Two keys whose values recur may also be a wide table's data set and fold.
    keys = [key for key in parts.keys + parts.block if len(set(labels(cells, key))) <= len(cells.lines) / 2]
    if len(keys) < 2 or not _unexplained(cells, keys):
        return False
    return len(parts.numbers) == 1 or any(means(cells.names[at], "gain", "loss") for at in parts.numbers)


def read_long(cells: RawTable, reading: ScoreReading, diagnostics: Diagnostics) -> pd.DataFrame:
    """Blocks by methods, with the name of the score in `attrs`."""
    parts = _sort_columns(cells, reading)
    _settle_method_and_block(cells, parts, diagnostics)
    cells = without_summaries(cells, parts.block[0], diagnostics)
    cells, position, score = _choose_score(cells, parts, reading.score)
    runs = pd.DataFrame({"method": _joined(cells, parts.method), "block": _joined(cells, parts.block)})
    if (unnamed := (runs == "").any(axis=1)).any():
        raise InputError(
            f"{cells.location(int(unnamed.argmax()))}: the method or the block is empty. Fill it in."
        )
    _require_runs_alike(cells, runs, parts.keys)
    runs["score"] = scores_in([means_only(cells, position)], cells, reading.decimal, diagnostics)[:, 0]
    grouped = runs.groupby(["block", "method"])["score"]
    table = grouped.mean().unstack().loc[runs["block"].unique(), runs["method"].unique()]
    if len(gaps := np.argwhere(table.isna().to_numpy())):
        raise InputError(
            f"{cells.origin}: {table.columns[gaps[0, 1]]!r} has no score for {table.index[gaps[0, 0]]!r}. "
            f"In all, {len(gaps):,} of {table.size:,} scores are missing. Every method needs one in every "
            "block: add them, or delete that method's or block's rows."
        )
    method, block = (quoted([cells.names[at] for at in part]) for part in (parts.method, parts.block))
    diagnostics.notes.append(f"Long form: methods in {method}, blocks in {block}, and the score {score!r}.")
    sizes = grouped.size().unstack()
    if (most := sizes.max(axis=None)) > 1:
        diagnostics.notes.append(f"Each score is the mean of up to {most:,} rows.")
    if len(uneven := sizes.index[sizes.nunique(axis=1) > 1]):
        diagnostics.warnings.append(f"The methods have different numbers of runs in {quoted(list(uneven))}.")
    table.attrs["score"] = score
    return table


def _sort_columns(cells: RawTable, reading: ScoreReading) -> _Parts:
    method = [cells.find_one(name, "method") for name in reading.method]
    block = [cells.find_one(name, "block") for name in reading.block]
    taken = {*method, *block, *cells.find_all(reading.drop, "drop")}
    forced = cells.find_all(reading.numeric, "numeric")
    parts = _Parts(method, block, [], sorted(forced))
    for position, name in enumerate(cells.names):
        column = means_only(cells, position)
        if position in taken | forced or means(name, "row", "spread") or not len(column.distinct):
            continue
        if holds_text(column) or means(name, "block", "repeat"):
            parts.keys.append(position)
        elif position or not numbers_the_rows(column):
            parts.numbers.append(position)
    if not method:
        parts.method = [key for key in parts.keys if means(cells.names[key], "method")]
        parts.keys = [key for key in parts.keys if key not in parts.method]
    return parts


def _unexplained(cells: RawTable, keys: list[int]) -> list[int]:
    """The keys that vary, and whose names do not say what they are."""
    unknown = [key for key in keys if not means(cells.names[key], "block", "repeat", "measure")]
    return [key for key in unknown if len(set(labels(cells, key))) > 1]


def _settle_method_and_block(cells: RawTable, parts: _Parts, diagnostics: Diagnostics) -> None:
    parts.block = parts.block or [key for key in parts.keys if means(cells.names[key], "block")]
    others = _unexplained(cells, parts.keys)
    if len(others) == 1 and bool(parts.method) != bool(parts.block):
        (parts.block if parts.method else parts.method).extend(others)
    if parts.method and not parts.block and not others:
        parts.block = [key for key in parts.keys if means(cells.names[key], "repeat")]
    if not (parts.method and parts.block):
        raise InputError(
            f"{cells.origin} is in long form. Set `method` to the column that names the methods, and `block` "
            f"to the one that names the data sets. Its columns are {quoted(cells.names, 20)}."
        )
    if any(means(cells.names[key], "repeat") for key in parts.block):
        diagnostics.warnings.append(
            "Runs or folds are taken as blocks. On one data set they are not independent, which makes the "
            "tests too eager."
        )
    parts.keys = [key for key in parts.keys if key not in parts.method + parts.block]


def _choose_score(cells: RawTable, parts: _Parts, wanted: str | None) -> tuple[RawTable, int, str]:
    """The rows and the column that hold the score, and its name."""
    name = None
    # A table may have a row for each metric, and their names in a column.
    for key in (key for key in parts.keys if means(cells.names[key], "measure")):
        metrics = labels(cells, key)
        kept = np.array([normalise_name(metric) == normalise_name(wanted or "") for metric in metrics])
        if kept.any():
            cells, name, wanted = only_rows(cells, kept), wanted, None
        elif len(distinct := sorted(set(metrics))) == 1:
            name = distinct[0]
        # As in TabArena's results, each data set may have a metric of its own.
        elif pd.Series(metrics).groupby(np.array(_joined(cells, parts.block))).nunique().max() > 1:
            raise InputError(
                f"{cells.origin} has several metrics. Set `score` to one of {quoted(distinct, 20)}."
            )
    numbers = parts.numbers if wanted is None else [cells.find_one(wanted, "score")]
    if name and len(numbers) > 1:
        numbers = [
            at for at in numbers if normalise_name(cells.names[at]) in ("value", "score", "result")
        ] or numbers
    if len(numbers) != 1:
        choices = quoted([cells.names[at] for at in numbers] or cells.names, 20)
        raise InputError(
            f"{cells.origin} is in long form, with a row for each method and block. Which column holds the "
            f"score? Set `score` to one of {choices}."
        )
    return cells, numbers[0], name if name and wanted is None else cells.names[numbers[0]]


def _require_runs_alike(cells: RawTable, runs: pd.DataFrame, keys: list[int]) -> None:
    """Rows are averaged only as runs of the same thing: not across variants, or training and test scores."""
    for key in keys:
        name, values = cells.names[key], pd.Series(labels(cells, key))
        is_run = means(name, "repeat") and not values.str.fullmatch("(?i)train(ing)?").any()
        if is_run or values.nunique() > len(values) / 2:
            continue
        if values.groupby([runs["method"], runs["block"]]).nunique().max() > 1:
            raise InputError(
                f"{cells.origin}: rows of one method and block differ in {name!r}: "
                f"{quoted(list(values.unique()))}. Give `method` or `block` twice to tell them apart by it, "
                f"or set `drop: [{name}]` to average them."
            )


def _joined(cells: RawTable, positions: list[int]) -> list[str]:
    columns = [labels(cells, position) for position in positions]
    return [" / ".join(filter(None, row)) for row in zip(*columns, strict=True)]
