"""Ranks, and the tests that rest on them.

`scores` has shape (n, k): a row per block (a split or a data set), a column per method, lower is better.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import stats

from bench._analysis.level import LEVEL
from bench._arrays import Floats

_RELATIVE_NOISE = 1e-12
# What 1 - accuracy can be off by, however small the result.
_ABSOLUTE_NOISE = 1e-15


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
    levels = np.zeros(scores.shape)
    steps = np.cumsum(gaps > np.maximum(slack[..., 1:], slack[..., :-1]), axis=-1)
    np.put_along_axis(levels, order[..., 1:], steps, axis=-1)
    return np.asarray(stats.rankdata(levels, axis=-1), dtype=float)


def pair_differences(scores: Floats) -> tuple[Floats, Floats]:
    """First minus second for each pair in `np.triu_indices` order, shape (pairs, n), and its noise."""
    first, second = np.triu_indices(scores.shape[1], 1)
    by_method, slack = scores.T, float_noise(scores).T
    differences, noise = by_method[first] - by_method[second], np.maximum(slack[first], slack[second])
    return np.where(np.abs(differences) > noise, differences, 0.0), noise


@dataclass(frozen=True)
class Omnibus:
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
    return Omnibus(statistic, float(stats.chi2.sf(statistic, k - 1)))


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
    return Omnibus(statistic, float(stats.f.sf(statistic, k - 1, (k - 1) * (n - 1))))


def rank_sum_gaps(ranks: Floats) -> Floats:
    """First minus second rank sum for each pair."""
    first, second = np.triu_indices(ranks.shape[1], 1)
    sums: Floats = ranks.sum(axis=0)
    return sums[first] - sums[second]


def nemenyi_p(ranks: Floats) -> Floats:
    """Each pair's p-value in the all-pairs procedure of Nemenyi, as Hollander and Wolfe give it."""
    n, k = ranks.shape
    ranges = np.abs(rank_sum_gaps(ranks)) / math.sqrt(n * k * (k + 1) / 12)
    return np.array([_range_tail(float(value), k) for value in ranges])


def critical_difference(n: int, k: int) -> float:
    """The gap between two mean ranks at which `nemenyi_p` reaches the level."""
    return float(stats.studentized_range.isf(LEVEL, k, np.inf)) * math.sqrt(k * (k + 1) / (12 * n))


# Each value takes a numerical integral, and rank sums repeat from group to group.
@lru_cache(maxsize=2**14)
def _range_tail(value: float, k: int) -> float:
    return float(np.clip(stats.studentized_range.sf(value, k, np.inf), 0, 1))
