"""The tests across blocks for anyone's table of scores."""

from __future__ import annotations

import math
from collections import Counter
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bench._arrays import Floats
from bench._errors import InputError, unknown_name
from bench._stats import ALPHA, bayes, elo
from bench._stats.all_pairs import across_blocks, bars, square
from bench._stats.estimates import SplitLosses
from bench._stats.multiple_comparison import MultipleComparison, fewest_blocks
from bench._stats.paired import holm
from bench._stats.ranks import difference
from bench._wording import counted


def compare(
    scores: pd.DataFrame,
    *,
    higher_is_better: bool = False,
    control: str | None = None,
    rope: float | None = None,
    has_units: bool = False,
) -> dict[str, Any]:
    """`scores` has a row per block and a column per method. docs/statistics.md describes the result."""
    names, values = _checked(scores)
    if control is not None and control not in names:
        raise InputError(f"control: {unknown_name('method', control, names)}")
    if rope is not None and not 0 <= rope < math.inf:
        raise InputError(f"rope must be 0 or a positive number, but is {rope}.")
    # A rope says that all blocks share a unit.
    is_relative = has_units and rope is None
    if is_relative:
        sizes = np.abs(values).mean(axis=1, keepdims=True)
        values = values / np.where(sizes, sizes, 1.0)
    losses = -values if higher_is_better else values
    tests = across_blocks(losses)
    order = np.argsort(tests.mean_ranks, kind="stable").tolist()
    if control is None and rope is not None:
        control = names[order[0]]
    contest = MultipleComparison.of(
        "wilcoxon", [SplitLosses(block[:, None], 1, 1, 1) for block in losses], rope or 0.0
    )
    needed = fewest_blocks(len(names))
    can_decide = len(losses) >= needed
    differs = square(tests.differs, len(names))[np.ix_(order, order)]
    f_form = tests.iman_davenport
    return {
        "friedman": {"statistic": tests.friedman.statistic, "p": tests.friedman.p},
        "iman_davenport": {
            "statistic": None if math.isinf(f_form.statistic) else f_form.statistic,
            "p": f_form.p,
        },
        "pairs": [
            {"a": a, "b": b}
            | {
                name: float(getattr(tests, name)[pair])
                for name in ("nemenyi_p", "wilcoxon_p", "wilcoxon_holm_p")
            }
            for pair, (a, b) in enumerate(combinations(names, 2))
        ],
        "mean_ranks": {names[place]: float(tests.mean_ranks[place]) for place in order},
        "critical_difference": tests.critical_difference,
        "blocks": len(values),
        "blocks_needed": tests.blocks_needed,
        "decided_by": "wilcoxon" if tests.wilcoxon_can_decide else "nemenyi",
        "groups": [[names[order[place]] for place in bar] for bar in bars(differs)],
        "level": ALPHA,
        "relative": is_relative,
        "among_best": [names[place] for place in order if contest.among_best[place]] if can_decide else None,
        "blocks_to_rule_out": needed,
        "elo": _ratings(names, losses),
        "control": None
        if control is None
        else _against_control(names, losses, contest, names.index(control)),
    }


def _ratings(names: list[str], losses: Floats) -> dict[str, dict[str, float]] | None:
    if len(losses) < elo.MIN_DATASETS:
        return None
    ratings = np.column_stack(elo.elo([block[:, None] for block in losses])).tolist()
    return {
        name: {"rating": rating, "low": low, "high": high}
        for name, (rating, low, high) in zip(names, ratings, strict=True)
    }


def _against_control(
    names: list[str], losses: Floats, contest: MultipleComparison, control: int
) -> dict[str, Any]:
    gains, _ = difference(losses.T[control], losses.T)
    rivals, can_decide = (
        [each for each in range(len(names)) if each != control],
        len(losses) >= fewest_blocks(len(names)),
    )
    by_holm = holm(np.minimum(1.0, 2 * np.minimum(contest.p, contest.p.T))[control, rivals])
    comparisons = []
    for method, holm_p, chances in zip(
        rivals, by_holm, bayes.signed_rank(gains[rivals], contest.rope), strict=True
    ):
        low, high = contest.gain_interval(method, control) if can_decide else (None, None)
        comparisons.append(
            {
                "method": names[method],
                "gain": float(gains[method].mean()),
                "gain_low": low,
                "gain_high": high,
                "adjusted_p": float(contest.adjusted_p[method, control]),
                "holm_p": float(holm_p),
                "verdict": contest.verdict(method, control) if can_decide else None,
                **dict(zip(("chance_better", "chance_equal", "chance_worse"), chances.tolist(), strict=True)),
            }
        )
    return {"name": names[control], "rope": contest.rope, "comparisons": comparisons}


def _checked(scores: pd.DataFrame) -> tuple[list[str], Floats]:
    numbers = scores.astype(object).map(_number).to_numpy(dtype=float)
    if numbers.size and np.isnan(numbers[:, 0]).all() and scores.iloc[:, 0].notna().all():
        scores, numbers = scores.iloc[:, 1:].set_axis(scores.iloc[:, 0]), numbers[:, 1:]
    names = [str(name) for name in scores.columns]
    if min(numbers.shape) < 2:
        raise InputError(
            "a comparison needs two rows (blocks) and two columns of scores (methods) or more, but there are "
            f"{counted(len(scores), 'row')} and {counted(len(names), 'column')}."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"several columns are called {repeated[0]!r}. Give each method its own name.")
    if not np.isfinite(numbers).all():
        row, column = np.argwhere(~np.isfinite(numbers))[0]
        cell, block = str(scores.iloc[row, column]), str(scores.index[row])
        raise InputError(
            f"column {names[column]!r} has {cell!r} in row {block!r}. Every method needs a finite score in "
            "every block: fill it in, or drop the row or the column."
        )
    return names, numbers


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return math.nan
