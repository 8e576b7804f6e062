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
from bench._stats import bayes, elo
from bench._stats.across_blocks import across_blocks, bars, square
from bench._stats.contest import Contest, fewest_blocks, on_blocks
from bench._stats.level import LEVEL
from bench._stats.ranks import difference
from bench._wording import counted


def compare(
    scores: pd.DataFrame,
    *,
    higher_is_better: bool = False,
    control: str | None = None,
    rope: float | None = None,
) -> dict[str, Any]:
    """Test which methods differ over several blocks, such as data sets, at the level 0.05.

    `scores` has a row per block and a column per method, and no gaps. The blocks may be named by the index
    or by a first column of text. They should be independent: splits of one data set are not, and make every
    test here too eager. Lower scores are better unless `higher_is_better`.

    The result holds only what JSON can:

    - `friedman`: `statistic` and `p` of Friedman's test, corrected for ties.
    - `iman_davenport`: the same in F form. Its `statistic` is None if all blocks rank the methods alike.
    - `pairs`: for each two columns `a` and `b`, `nemenyi_p`, `wilcoxon_p` and `wilcoxon_holm_p`.
    - `mean_ranks`: method to mean rank, best first; `critical_difference`: Nemenyi's, between mean ranks.
    - `blocks` and `blocks_needed`: with fewer than needed, Wilcoxon's test with Holm's adjustment cannot
      reject anything. `decided_by` is then "nemenyi" instead of "wilcoxon".
    - `groups`: lists of methods among which that test finds no difference; `level`: 0.05.
    - `among_best`: the methods that the comparison with the best does not rule out. None with fewer than
      `blocks_to_rule_out`.
    - `elo`: method to `rating`, `low` and `high`. None with fewer than eight blocks.
    - `control`: its `name`, the `rope`, and `comparisons`, each with `method`, `gain`, `holm_p`, `verdict`,
      `chance_better`, `chance_equal` and `chance_worse`. With a rope alone, the first method is the control.

    Raises InputError for fewer than two blocks or methods, a repeated name, or a cell without a number.

    >>> errors = pd.DataFrame({"tree": [0.2, 0.3, 0.25], "forest": [0.1, 0.2, 0.2]})
    >>> compare(errors)["mean_ranks"]
    {'forest': 1.0, 'tree': 2.0}
    """
    names, values = _checked(scores)
    if control is not None and control not in names:
        raise InputError(f"control: {unknown_name('method', control, names)}")
    if rope is not None and not 0 <= rope < math.inf:
        raise InputError(f"rope must be 0 or a positive number, but is {rope}.")
    losses = -values if higher_is_better else values
    tests = across_blocks(losses)
    order = np.argsort(tests.mean_ranks, kind="stable").tolist()
    if control is None and rope is not None:
        control = names[order[0]]
    contest = on_blocks(losses, None if control is None else names.index(control))
    needed = fewest_blocks(len(names), has_control=control is not None)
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
        "level": LEVEL,
        "among_best": [names[place] for place in order if contest.among_best[place]] if can_decide else None,
        "blocks_to_rule_out": needed,
        "elo": _ratings(names, losses),
        "control": _against_control(names, losses, contest, rope or 0.0, can_decide=can_decide),
    }


def _ratings(names: list[str], losses: Floats) -> dict[str, dict[str, float]] | None:
    if len(losses) < elo.FEWEST_DATASETS:
        return None
    ratings = np.column_stack(elo.elo([block[:, None] for block in losses])).tolist()
    return {
        name: {"rating": rating, "low": low, "high": high}
        for name, (rating, low, high) in zip(names, ratings, strict=True)
    }


def _against_control(
    names: list[str], losses: Floats, contest: Contest, rope: float, *, can_decide: bool
) -> dict[str, Any] | None:
    control = contest.control
    if control is None:
        return None
    gains, _ = difference(losses.T[control], losses.T)
    comparisons = [
        {
            "method": names[method],
            "gain": float(gains[method].mean()),
            "holm_p": float(contest.adjusted_p[method, control]),
            "verdict": contest.verdict(method, control) if can_decide else None,
            "chance_better": better,
            "chance_equal": equal,
            "chance_worse": worse,
        }
        for method, (better, equal, worse) in enumerate(bayes.signed_rank(gains, rope).tolist())
        if method != control
    ]
    return {"name": names[control], "rope": rope, "comparisons": comparisons}


def _checked(scores: pd.DataFrame) -> tuple[list[str], Floats]:
    if not isinstance(scores, pd.DataFrame):
        raise InputError(f"scores must be a pandas DataFrame, but is a {type(scores).__name__}.")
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
            f"column {names[column]!r} has {cell!r} in row {block!r}. "
            "Every method needs a finite score in every block: fill it in, or drop the row or the column."
        )
    return names, numbers


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return math.nan
