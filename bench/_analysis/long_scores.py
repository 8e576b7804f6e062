"""Reads a table of scores in long form: a row for each method and block, or for each run of one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import field_validator

from bench._analysis.score_columns import (
    count_distinct,
    holds_text,
    is_metric_name,
    is_row_number,
    name_means,
    only_rows,
    parse_scores,
    text_values,
    without_spread,
    without_summaries,
)
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import ReadOptions
from bench._formats.raw_table import RawTable, normalise_name
from bench._wording import quoted


class ScoreOptions(ReadOptions):
    """How to read a table of scores. Several columns together may name a method or a block."""

    method: tuple[str, ...] = ()
    block: tuple[str, ...] = ()
    score: str | None = None

    @field_validator("method", "block", mode="before")
    @classmethod
    def _one_or_more(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given


@dataclass
class _Roles:
    """The positions of the columns, by their role."""

    method: list[int]
    block: list[int]
    # The other columns that say what a row is about.
    keys: list[int]
    # The columns that may hold the score.
    numbers: list[int]


def is_long(table: RawTable, options: ScoreOptions) -> bool:
    """Return whether the table is in long form, judging by the options and by its columns."""
    roles = _assign_roles(table, options)
    if options.score is not None:
        return True
    rows = len(table.lines)
    if roles.method:
        has_block = bool(roles.block) or any(name_means(table.names[key], "block") for key in roles.keys)
        return has_block or len(set(_joined_names(table, roles.method))) < rows
    # Two keys whose values recur may also be a wide table's data set and fold.
    recurring = [key for key in roles.keys + roles.block if count_distinct(table, key) <= rows / 2]
    if len(recurring) < 2 or not _unidentified(table, recurring):
        return False
    return len(roles.numbers) == 1 or any(is_metric_name(table.names[column]) for column in roles.numbers)


def read_long(table: RawTable, options: ScoreOptions, diagnostics: Diagnostics) -> pd.DataFrame:
    """Pivot the table to blocks by methods, averaging repeated runs.

    `attrs` has the name of the `score`, and each block's `metrics` where those differ.
    """
    roles = _assign_roles(table, options)
    _infer_method_and_block(table, roles, diagnostics)
    table = without_summaries(table, roles.block[0], diagnostics)
    table, score_column, score_name = _choose_score(table, roles, options.score)

    runs = pd.DataFrame(
        {"method": _joined_names(table, roles.method), "block": _joined_names(table, roles.block)}
    )
    is_unnamed = (runs == "").any(axis=1)
    if is_unnamed.any():
        location = table.location(int(is_unnamed.argmax()))
        raise InputError(f"{location}: the method or the block is empty. Fill it in.")
    _require_true_repeats(table, runs, roles.keys)
    column = without_spread(table, score_column)
    runs["score"] = parse_scores([column], table, options.decimal, diagnostics)[:, 0]
    grouped = runs.groupby(["block", "method"])["score"]
    scores = grouped.mean().unstack().loc[runs["block"].unique(), runs["method"].unique()]
    _require_complete(scores, table.origin)

    method = quoted([table.names[position] for position in roles.method])
    block = quoted([table.names[position] for position in roles.block])
    diagnostics.notes.append(
        f"Long form: methods in {method}, blocks in {block}, and the score {score_name!r}."
    )
    _describe_repeats(grouped.size().unstack(), diagnostics)
    scores.attrs["score"] = score_name
    for key in roles.keys:
        if name_means(table.names[key], "metric_name") and count_distinct(table, key) > 1:
            metric_of = dict(zip(runs["block"], text_values(table, key), strict=True))
            scores.attrs["metrics"] = [metric_of[name] for name in scores.index]
    return scores


def _require_complete(scores: pd.DataFrame, origin: str) -> None:
    missing = np.argwhere(scores.isna().to_numpy())
    if len(missing):
        block, method = missing[0]
        raise InputError(
            f"{origin}: {scores.columns[method]!r} has no score for {scores.index[block]!r}. "
            f"In all, {len(missing):,} of {scores.size:,} scores are missing. Every method needs one in "
            "every block: add them, or delete that method's or block's rows."
        )


def _describe_repeats(counts: pd.DataFrame, diagnostics: Diagnostics) -> None:
    """Say how many rows were averaged. `counts` has their numbers, as blocks by methods."""
    most = counts.max(axis=None)
    if most > 1:
        diagnostics.notes.append(f"Each score is the mean of up to {most:,} rows.")
    if uneven := list(counts.index[counts.nunique(axis=1) > 1]):
        diagnostics.warnings.append(f"The methods have different numbers of runs in {quoted(uneven)}.")


def _assign_roles(table: RawTable, options: ScoreOptions) -> _Roles:
    """Give each column the role that the options state, or else the one that its name and values suggest."""
    method = [table.find_one(name, "method") for name in options.method]
    block = [table.find_one(name, "block") for name in options.block]
    dropped = table.find_all(options.drop, "drop")
    numeric = table.find_all(options.numeric, "numeric")
    stated = {*method, *block, *dropped, *numeric}
    roles = _Roles(method, block, keys=[], numbers=sorted(numeric))
    for position, name in enumerate(table.names):
        column = without_spread(table, position)
        if position in stated or name_means(name, "row_number", "spread") or not len(column.distinct):
            continue
        if holds_text(column) or name_means(name, "block", "repeat"):
            roles.keys.append(position)
        elif position > 0 or not is_row_number(column):
            roles.numbers.append(position)
    if not method:
        roles.method = [key for key in roles.keys if name_means(table.names[key], "method")]
        roles.keys = [key for key in roles.keys if key not in roles.method]
    return roles


def _unidentified(table: RawTable, keys: list[int]) -> list[int]:
    """Return the keys that vary, and whose names do not say what they are."""
    unknown = [key for key in keys if not name_means(table.names[key], "block", "repeat", "metric_name")]
    return [key for key in unknown if count_distinct(table, key) > 1]


def _infer_method_and_block(table: RawTable, roles: _Roles, diagnostics: Diagnostics) -> None:
    """Complete these two roles from the keys, by name or by elimination."""
    if not roles.block:
        roles.block = [key for key in roles.keys if name_means(table.names[key], "block")]
    unidentified = _unidentified(table, roles.keys)
    if len(unidentified) == 1:
        if roles.method and not roles.block:
            roles.block = unidentified
        elif roles.block and not roles.method:
            roles.method = unidentified
    if roles.method and not roles.block and not unidentified:
        roles.block = [key for key in roles.keys if name_means(table.names[key], "repeat")]
    if not (roles.method and roles.block):
        raise InputError(
            f"{table.origin} is in long form. Set `method` to the column that names the methods, and `block` "
            f"to the one that names the data sets. Its columns are {quoted(table.names, 20)}."
        )
    if any(name_means(table.names[key], "repeat") for key in roles.block):
        diagnostics.warnings.append(
            "Runs or folds are taken as blocks. On one data set they are not independent, which makes the "
            "p-values too small."
        )
    roles.keys = [key for key in roles.keys if key not in roles.method + roles.block]


def _choose_score(table: RawTable, roles: _Roles, wanted: str | None) -> tuple[RawTable, int, str]:
    """Return the rows and the column that hold the score, and its name.

    `wanted` names a column, or a metric in a table that has a row for each metric.
    """
    metric = None
    for key in roles.keys:
        if not name_means(table.names[key], "metric_name"):
            continue
        metrics = text_values(table, key)
        is_wanted = np.array([normalise_name(name) == normalise_name(wanted or "") for name in metrics])
        distinct = sorted(set(metrics))
        if is_wanted.any():
            table = only_rows(table, is_wanted)
            metric = wanted
            wanted = None
        elif len(distinct) == 1:
            metric = distinct[0]
        elif _varies_within_a_block(table, roles, metrics):
            raise InputError(
                f"{table.origin} has several metrics. Set `score` to one of {quoted(distinct, 20)}."
            )
    if wanted is not None:
        column = table.find_one(wanted, "score")
        return table, column, table.names[column]
    column = _only_score_column(table, roles.numbers, has_metric_column=bool(metric))
    return table, column, metric or table.names[column]


def _varies_within_a_block(table: RawTable, roles: _Roles, metrics: list[str]) -> bool:
    """Return whether some block has several metrics. Each may have one of its own, as in TabArena."""
    blocks = np.array(_joined_names(table, roles.block))
    return bool(pd.Series(metrics).groupby(blocks).nunique().max() > 1)


def _only_score_column(table: RawTable, candidates: list[int], *, has_metric_column: bool) -> int:
    if has_metric_column:
        generic_names = ("value", "score", "result")
        generic = [column for column in candidates if normalise_name(table.names[column]) in generic_names]
        candidates = generic or candidates
    if len(candidates) != 1:
        choices = quoted([table.names[column] for column in candidates] or table.names, 20)
        raise InputError(
            f"{table.origin} is in long form, with a row for each method and block. Which column holds the "
            f"score? Set `score` to one of {choices}."
        )
    return candidates[0]


def _require_true_repeats(table: RawTable, runs: pd.DataFrame, keys: list[int]) -> None:
    """Refuse to average rows that are not runs of one thing, such as variants, or training and test rows."""
    for key in keys:
        name = table.names[key]
        values = pd.Series(text_values(table, key))
        is_repeat = name_means(name, "repeat") and not values.str.fullmatch("(?i)train(ing)?").any()
        is_identifier = values.nunique() > len(values) / 2
        if is_repeat or is_identifier:
            continue
        if values.groupby([runs["method"], runs["block"]]).nunique().max() > 1:
            raise InputError(
                f"{table.origin}: rows of one method and block differ in {name!r}: "
                f"{quoted(list(values.unique()))}. Give `method` or `block` twice to tell them apart by it, "
                f"or set `drop: [{name}]` to average them."
            )


def _joined_names(table: RawTable, positions: list[int]) -> list[str]:
    """Return each row's values in these columns as one name."""
    columns = [text_values(table, position) for position in positions]
    return [" / ".join(filter(None, row)) for row in zip(*columns, strict=True)]
