"""Ranks that tolerate rounding errors, and the rank tests of Friedman and Nemenyi.

`losses` and `ranks` have shape (n, k): a row per block, and a column per method.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from bench._arrays import Floats, Ints
from bench._stats import ALPHA

_RELATIVE_TOLERANCE = 1e-12
# What 1 - accuracy can be off by, however small the result.
_ABSOLUTE_TOLERANCE = 1e-15
# The integrand of the studentized range is smooth and vanishes at both ends, so a plain sum over this grid
# is exact to 1e-12.
_GRID_STEP = 0.05
_NORMAL_GRID = np.arange(-8.0, 16.0, _GRID_STEP)


def float_tolerance(values: Floats) -> Floats:
    """Return how far each value may be off through floating-point arithmetic alone."""
    size = np.abs(values)
    return _RELATIVE_TOLERANCE * size + _ABSOLUTE_TOLERANCE * min(1.0, float(size.max(initial=0.0)))


def rank_rows(values: Floats, tolerance: Floats | None = None) -> Floats:
    """Rank each row from 1. Values within the tolerance of each other tie, and share their mean rank.

    Rounding to fixed digits would still part two such values that lie on either side of a rounding boundary.
    """
    if tolerance is None:
        tolerance = float_tolerance(values)
    order = np.argsort(values, axis=-1)
    sorted_tolerance = np.take_along_axis(tolerance, order, axis=-1)
    increments = np.diff(np.take_along_axis(values, order, axis=-1), axis=-1)
    is_boundary = increments > np.maximum(sorted_tolerance[..., 1:], sorted_tolerance[..., :-1])

    # In sorted order, each value finds the first and the last position of its group of ties.
    edge = np.ones((*values.shape[:-1], 1), dtype=bool)
    starts_group = np.concatenate([edge, is_boundary], axis=-1)
    ends_group = np.concatenate([is_boundary, edge], axis=-1)
    positions = np.arange(1, values.shape[-1] + 1)
    first = np.maximum.accumulate(np.where(starts_group, positions, 0), axis=-1)
    group_ends = np.where(ends_group, positions, positions[-1])
    last = np.minimum.accumulate(group_ends[..., ::-1], axis=-1)[..., ::-1]

    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, (first + last) / 2, axis=-1)
    return ranks


def competition_ranks(values: Floats) -> Ints:
    """Rank the values from 1, so that equal ones share the lowest of their ranks, as in 1, 2, 2, 4."""
    return np.asarray(1 + (values[:, None] > values).sum(axis=1))


def difference(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Return first minus second, with 0 where that is a rounding error, and the tolerance that was used."""
    differences = first - second
    tolerance = np.maximum(float_tolerance(first), float_tolerance(second))
    return np.where(np.abs(differences) > tolerance, differences, 0.0), tolerance


def pair_differences(losses: Floats) -> tuple[Floats, Floats]:
    """Return the `difference` of each pair of methods in `np.triu_indices` order, shape (pairs, n)."""
    first, second = np.triu_indices(losses.shape[1], 1)
    return difference(losses.T[first], losses.T[second])


class OmnibusTest(NamedTuple):
    """The result of a test of whether all methods are equally good."""

    statistic: float
    p: float


def friedman(ranks: Floats) -> OmnibusTest:
    """Run Friedman's test, corrected for ties. It also takes two methods, and gives p = 1 if all tie."""
    k = ranks.shape[1]
    centred = ranks - (k + 1) / 2
    sum_of_squares = float((centred**2).sum())
    if sum_of_squares == 0:
        return OmnibusTest(0.0, 1.0)
    statistic = (k - 1) * float((centred.sum(axis=0) ** 2).sum()) / sum_of_squares
    return OmnibusTest(statistic, float(special.chdtrc(k - 1, statistic)))


def iman_davenport(ranks: Floats) -> OmnibusTest:
    """Run Iman and Davenport's F form of Friedman's test, for two blocks or more."""
    n, k = ranks.shape
    chi_square = friedman(ranks).statistic
    if chi_square == 0:
        return OmnibusTest(0.0, 1.0)
    if (ranks == ranks[0]).all():
        # F is infinite, and p = 0 would be absurd for two blocks. This is the probability of such agreement.
        tie_sizes = np.unique(ranks[0], return_counts=True)[1]
        log_orderings = math.lgamma(k + 1) - sum(math.lgamma(size + 1) for size in tie_sizes)
        return OmnibusTest(math.inf, math.exp(-(n - 1) * log_orderings))
    statistic = (n - 1) * chi_square / (n * (k - 1) - chi_square)
    return OmnibusTest(statistic, float(special.fdtrc(k - 1, (k - 1) * (n - 1), statistic)))


def rank_sum_differences(ranks: Floats) -> Floats:
    """Return the first minus the second rank sum of each pair."""
    first, second = np.triu_indices(ranks.shape[1], 1)
    sums: Floats = ranks.sum(axis=0)
    return sums[first] - sums[second]


def nemenyi_p(ranks: Floats) -> Floats:
    """Return each pair's p-value in Nemenyi's all-pairs procedure, as Hollander and Wolfe give it."""
    n, k = ranks.shape
    ranges = np.abs(rank_sum_differences(ranks)) / math.sqrt(n * k * (k + 1) / 12)
    return studentized_range_sf(ranges, k)


def critical_difference(n: int, k: int) -> float:
    """Return the difference of two mean ranks at which `nemenyi_p` reaches ALPHA."""
    return _studentized_range_isf(ALPHA, k) * math.sqrt(k * (k + 1) / (12 * n))


def studentized_range_sf(ranges: Floats, k: int) -> Floats:
    """Return the probability that k standard normal values span more than each range."""
    distinct, inverse = np.unique(ranges, return_inverse=True)
    cdf = special.ndtr(_NORMAL_GRID)
    weights = k * _GRID_STEP * np.exp(-(_NORMAL_GRID**2) / 2) / math.sqrt(2 * math.pi)
    tails = []
    for width in distinct:
        # With the largest value at a grid point: the others are below it, but not all within the range.
        within = cdf - special.ndtr(_NORMAL_GRID - width)
        tails.append(weights @ (cdf ** (k - 1) - within ** (k - 1)))
    return np.where(distinct == 0, 1.0, np.clip(tails, 0, 1))[inverse]


def _studentized_range_isf(tail: float, k: int) -> float:
    """Find by bisection the range at which `studentized_range_sf` falls to `tail`."""
    low, high = 0.0, 16.0
    while high - low > 1e-11:
        middle = (low + high) / 2
        if studentized_range_sf(np.array([middle]), k)[0] > tail:
            low = middle
        else:
            high = middle
    return low
