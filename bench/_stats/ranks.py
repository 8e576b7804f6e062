"""Ranks, and the tests that rest on them.

`scores` has shape (n, k): a row per block (a split or a data set), a column per method, lower is better.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from bench._arrays import Bools, Floats, Ints
from bench._stats import ALPHA

_RELATIVE_NOISE = 1e-12
# What 1 - accuracy can be off by, however small the result.
_ABSOLUTE_NOISE = 1e-15
# The integrand of `range_tail` is smooth and vanishes at both ends, so a plain sum is exact to 1e-12.
_RANGE_STEP = 0.05
_NORMAL_VALUES = np.arange(-8.0, 16.0, _RANGE_STEP)


def float_noise(scores: Floats) -> Floats:
    """How far each score may be off through floating-point arithmetic alone."""
    size = np.abs(scores)
    return _RELATIVE_NOISE * size + _ABSOLUTE_NOISE * min(1.0, float(size.max(initial=0.0)))


def rank_rows(scores: Floats, noise: Floats | None = None) -> Floats:
    """Ranks from 1 within each row. Scores within noise of each other share their mean rank.

    Rounding to fixed digits would still split two such scores that lie on either side of a step.
    """
    order = np.argsort(scores, axis=-1)
    slack = np.take_along_axis(float_noise(scores) if noise is None else noise, order, axis=-1)
    gaps = np.diff(np.take_along_axis(scores, order, axis=-1), axis=-1)
    is_step = gaps > np.maximum(slack[..., 1:], slack[..., :-1])
    edge = np.ones((*scores.shape[:-1], 1), dtype=bool)
    place = np.arange(1, scores.shape[-1] + 1)
    # In sorted order, each score finds the first and the last place of its run of ties.
    first = np.maximum.accumulate(np.where(np.concatenate([edge, is_step], axis=-1), place, 0), axis=-1)
    ends = np.where(np.concatenate([is_step, edge], axis=-1), place, place[-1])
    last = np.minimum.accumulate(ends[..., ::-1], axis=-1)[..., ::-1]
    ranks = np.empty(scores.shape)
    np.put_along_axis(ranks, order, (first + last) / 2, axis=-1)
    return ranks


def race_places(ranked: Floats) -> Ints:
    """Places as in a race: those who tie share the best of theirs."""
    return np.asarray(1 + (ranked[:, None] > ranked).sum(axis=1))


def difference(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """First minus second, with 0 where that is float noise, and the size of that noise."""
    gaps, noise = first - second, np.maximum(float_noise(first), float_noise(second))
    return np.where(np.abs(gaps) > noise, gaps, 0.0), noise


def pair_differences(scores: Floats) -> tuple[Floats, Floats]:
    """The `difference` of each pair in `np.triu_indices` order, shape (pairs, n)."""
    first, second = np.triu_indices(scores.shape[1], 1)
    return difference(scores.T[first], scores.T[second])


class Omnibus(NamedTuple):
    """A test of whether all methods are equally good."""

    statistic: float
    p: float


def friedman(ranks: Floats) -> Omnibus:
    """Friedman's test, corrected for ties. It also takes two methods, and gives p = 1 if all tie."""
    k = ranks.shape[1]
    centred = ranks - (k + 1) / 2
    spread = float((centred**2).sum())
    if spread == 0:
        return Omnibus(0.0, 1.0)
    statistic = (k - 1) * float((centred.sum(axis=0) ** 2).sum()) / spread
    return Omnibus(statistic, float(special.chdtrc(k - 1, statistic)))


def iman_davenport(ranks: Floats) -> Omnibus:
    """The F form of Friedman's test, for two blocks or more."""
    n, k = ranks.shape
    chi_square = friedman(ranks).statistic
    if chi_square == 0:
        return Omnibus(0.0, 1.0)
    if (ranks == ranks[0]).all():
        # F is infinite, and p = 0 would be absurd for two blocks. This is the chance of such agreement.
        ties = np.unique(ranks[0], return_counts=True)[1]
        log_orders = math.lgamma(k + 1) - sum(math.lgamma(size + 1) for size in ties)
        return Omnibus(math.inf, math.exp(-(n - 1) * log_orders))
    statistic = (n - 1) * chi_square / (n * (k - 1) - chi_square)
    return Omnibus(statistic, float(special.fdtrc(k - 1, (k - 1) * (n - 1), statistic)))


def rank_sum_gaps(ranks: Floats) -> Floats:
    """First minus second rank sum for each pair."""
    first, second = np.triu_indices(ranks.shape[1], 1)
    sums: Floats = ranks.sum(axis=0)
    return sums[first] - sums[second]


def nemenyi_p(ranks: Floats) -> Floats:
    """Each pair's p-value in the all-pairs procedure of Nemenyi, as Hollander and Wolfe give it."""
    n, k = ranks.shape
    ranges = np.abs(rank_sum_gaps(ranks)) / math.sqrt(n * k * (k + 1) / 12)
    return range_tail(ranges, k)


def critical_difference(n: int, k: int) -> float:
    """The gap between two mean ranks at which `nemenyi_p` reaches the level."""
    return range_quantile(ALPHA, k) * math.sqrt(k * (k + 1) / (12 * n))


def range_tail(widths: Floats, k: int) -> Floats:
    """The chance that k standard normal values span more than each width: the studentized range."""
    distinct, places = np.unique(widths, return_inverse=True)
    below = special.ndtr(_NORMAL_VALUES)
    weights = k * _RANGE_STEP * np.exp(-(_NORMAL_VALUES**2) / 2) / math.sqrt(2 * math.pi)
    tails = [
        weights @ (below ** (k - 1) - (below - special.ndtr(_NORMAL_VALUES - width)) ** (k - 1))
        for width in distinct
    ]
    return np.where(distinct == 0, 1.0, np.clip(tails, 0, 1))[places]


def range_quantile(tail: float, k: int) -> float:
    """The width at which `range_tail` falls to `tail`."""
    low, high = 0.0, 16.0
    while high - low > 1e-11:
        middle = (low + high) / 2
        if range_tail(np.array([middle]), k)[0] > tail:
            low = middle
        else:
            high = middle
    return low


def pareto_front(losses: Floats, seconds: Floats, eligible: Bools) -> Bools:
    """The eligible methods that no eligible other beats in one respect while matching them in the other."""
    eligible = eligible & ~np.isnan(seconds)
    level = rank_rows(losses)
    matches = (level[:, None] <= level) & (seconds[:, None] <= seconds)
    beats = matches & ~matches.T
    return np.asarray(eligible & ~beats[eligible].any(axis=0))
