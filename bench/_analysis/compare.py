"""`benchgrid compare`: the tests across blocks for anyone's table of scores."""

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
from bench._stats.all_pairs import BlockTests, block_tests, cliques, square_form
from bench._stats.multiple_comparison import MultipleComparison, min_blocks
from bench._stats.paired import holm
from bench._stats.ranks import difference
from bench._stats.split_losses import SplitLosses
from bench._wording import counted

# A score of this size is no share or percentage, and so has another unit than one below 1.
_MIN_AMOUNT = 101


def compare(
    scores: pd.DataFrame,
    *,
    higher_is_better: bool = False,
    control: str | None = None,
    rope: float | None = None,
    has_units: bool = False,
) -> dict[str, Any]:
    """Test which methods differ. `scores` has a row per block and a column per method.

    `has_units` says that each block's scores have a unit of their own. docs/statistics.md describes the
    result.
    """
    names, values = _validated(scores)
    if control is not None and control not in names:
        raise InputError(f"control: {unknown_name('method', control, names)}")
    if rope is not None and not 0 <= rope < math.inf:
        raise InputError(f"rope must be 0 or a positive number, but is {rope}.")
    magnitudes = np.abs(values).mean(axis=1, keepdims=True)
    mixes_shares_and_amounts = magnitudes.min() <= 1 and magnitudes.max() >= _MIN_AMOUNT
    # A rope says that all blocks share a unit, unless the table names several metrics.
    is_relative = "metrics" in scores.attrs or (rope is None and bool(has_units or mixes_shares_and_amounts))
    if is_relative:
        values = values / np.where(magnitudes, magnitudes, 1.0)
    losses = -values if higher_is_better else values

    tests = block_tests(losses)
    order = np.argsort(tests.mean_ranks, kind="stable").tolist()
    differs = square_form(tests.differs, len(names))[np.ix_(order, order)]
    # Each block is a data set with a single split, whose sizes Wilcoxon's test does not use.
    blocks = [SplitLosses(block[:, None], test_rows=1, train_rows=1, resolution=1) for block in losses]
    comparison = MultipleComparison.of("wilcoxon", blocks, rope or 0.0)
    among_best = None
    if len(losses) >= min_blocks(len(names)):
        among_best = [names[method] for method in order if comparison.among_best[method]]
    if control is None and rope is not None:
        control = names[order[0]]

    f_statistic, f_p = tests.iman_davenport
    return {
        "friedman": {"statistic": tests.friedman.statistic, "p": tests.friedman.p},
        "iman_davenport": {"statistic": None if math.isinf(f_statistic) else f_statistic, "p": f_p},
        "pairs": _pairs(names, tests),
        "mean_ranks": {names[method]: float(tests.mean_ranks[method]) for method in order},
        "critical_difference": tests.critical_difference,
        "blocks": len(values),
        "blocks_needed": tests.blocks_needed,
        "decided_by": "wilcoxon" if tests.wilcoxon_can_decide else "nemenyi",
        "groups": [[names[order[position]] for position in clique] for clique in cliques(differs)],
        "level": ALPHA,
        "relative": is_relative,
        "among_best": among_best,
        "blocks_to_rule_out": min_blocks(len(names)),
        "elo": _elo_ratings(names, losses),
        "control": None if control is None else _against_control(names, losses, comparison, control),
    }


def _pairs(names: list[str], tests: BlockTests) -> list[dict[str, Any]]:
    return [
        {
            "a": a,
            "b": b,
            "nemenyi_p": float(tests.nemenyi_p[pair]),
            "wilcoxon_p": float(tests.wilcoxon_p[pair]),
            "wilcoxon_holm_p": float(tests.wilcoxon_holm_p[pair]),
        }
        for pair, (a, b) in enumerate(combinations(names, 2))
    ]


def _elo_ratings(names: list[str], losses: Floats) -> dict[str, dict[str, float]] | None:
    if len(losses) < elo.MIN_DATASETS:
        return None
    ratings = np.column_stack(elo.elo([block[:, None] for block in losses])).tolist()
    return {
        name: {"rating": rating, "low": low, "high": high}
        for name, (rating, low, high) in zip(names, ratings, strict=True)
    }


def _against_control(
    names: list[str], losses: Floats, comparison: MultipleComparison, control_name: str
) -> dict[str, Any]:
    """Compare each other method with the control, by Wilcoxon's test and by its Bayesian counterpart."""
    control = names.index(control_name)
    rivals = [method for method in range(len(names)) if method != control]
    can_decide = len(losses) >= min_blocks(len(names))
    gains, _ = difference(losses.T[control], losses.T)
    two_sided_p = np.minimum(1.0, 2 * np.minimum(comparison.p, comparison.p.T))
    holm_p = holm(two_sided_p[control, rivals])
    probabilities = bayes.signed_rank(gains[rivals], comparison.rope).tolist()
    rows = []
    for index, method in enumerate(rivals):
        low, high = comparison.gain_interval(method, control) if can_decide else (None, None)
        better, equal, worse = probabilities[index]
        rows.append(
            {
                "method": names[method],
                "gain": float(gains[method].mean()),
                "gain_low": low,
                "gain_high": high,
                "adjusted_p": float(comparison.adjusted_p[method, control]),
                "holm_p": float(holm_p[index]),
                "verdict": comparison.verdict(method, control) if can_decide else None,
                "chance_better": better,
                "chance_equal": equal,
                "chance_worse": worse,
            }
        )
    return {"name": control_name, "rope": comparison.rope, "comparisons": rows}


def _validated(scores: pd.DataFrame) -> tuple[list[str], Floats]:
    """Return the methods' names and their finite scores. A first column of text names the blocks."""
    numbers = scores.astype(object).map(_number_or_nan).to_numpy(dtype=float)
    if numbers.size and np.isnan(numbers[:, 0]).all() and scores.iloc[:, 0].notna().all():
        scores = scores.iloc[:, 1:].set_axis(scores.iloc[:, 0])
        numbers = numbers[:, 1:]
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
        value = str(scores.iloc[row, column])
        block = str(scores.index[row])
        raise InputError(
            f"column {names[column]!r} has {value!r} in row {block!r}. Every method needs a finite score in "
            "every block: fill it in, or drop the row or the column."
        )
    return names, numbers


def _number_or_nan(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan
