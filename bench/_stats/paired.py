"""Wilcoxon's signed-rank test of paired differences, and Holm's adjustment for a family of tests.

`differences` has a row per pair of methods and a column per block. `tolerance` has the same shape, and says
how far each difference may be off through floating-point arithmetic.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from bench._arrays import Floats
from bench._stats import ALPHA
from bench._stats.ranks import rank_rows

# The sample sizes up to which scipy.stats.wilcoxon uses the exact distribution by default.
_EXACT_UP_TO = 50
_EXACT_WITH_TIES_UP_TO = 13
_BISECTION_STEPS = 30


def holm(p: Floats) -> Floats:
    """Adjust one family of p-values by Holm's step-down procedure."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1.0)


def wilcoxon_p(differences: Floats, tolerance: Floats) -> Floats:
    """Return two-sided signed-rank p-values as scipy's defaults do, but 1 where all differences are 0."""
    ranks = _absolute_ranks(differences, tolerance)
    positive_sum = (ranks * (differences > 0)).sum(axis=1)
    negative_sum = (ranks * (differences < 0)).sum(axis=1)
    return np.minimum(1.0, 2 * _lower_tail(np.minimum(positive_sum, negative_sum), ranks))


@dataclass(frozen=True)
class SignedRanks:
    """Wilcoxon's one-sided test of each row of differences, with the interface of an `Estimate`."""

    differences: Floats
    tolerance: Floats

    @property
    def mean(self) -> Floats:
        return np.asarray(self.differences.mean(axis=1))

    def below_p(self, limit: Floats | float = 0.0) -> Floats:
        """Return one-sided p-values, which are small where the differences are mostly below the limit."""
        shifted = self.differences - np.reshape(limit, (-1, 1))
        shifted = np.where(np.abs(shifted) > self.tolerance, shifted, 0.0)
        ranks = _absolute_ranks(shifted, self.tolerance)
        return _lower_tail((ranks * (shifted > 0)).sum(axis=1), ranks)

    def upper_limit(self, alpha: float) -> Floats:
        """Find by bisection the limit at which `below_p` reaches `alpha`. It is never below the mean."""
        low = self.differences.min(axis=1)
        high = self.differences.max(axis=1)
        for _ in range(_BISECTION_STEPS):
            middle = (low + high) / 2
            is_significant = self.below_p(middle) <= alpha
            low = np.where(is_significant, low, middle)
            high = np.where(is_significant, middle, high)
        return np.asarray(np.maximum(high, self.mean))


def _absolute_ranks(differences: Floats, tolerance: Floats) -> Floats:
    """Rank the absolute differences of each row. Zeros are not ranked, and get 0."""
    nonzero = differences != 0
    ranks = rank_rows(np.where(nonzero, np.abs(differences), -1.0), np.where(nonzero, tolerance, 0.0))
    return np.where(nonzero, ranks - (~nonzero).sum(axis=1, keepdims=True), 0.0)


def _lower_tail(rank_sums: Floats, ranks: Floats) -> Floats:
    """Return the probability of a signed-rank sum of at most each of these, under the null hypothesis.

    It is exact where scipy's is, and else the normal approximation. For a small sample with ties, scipy
    tries every sign pattern; counting them by convolution is the same and quicker.
    """
    n = ranks.shape[1]
    sd = np.sqrt((ranks**2).sum(axis=1) / 4)
    z = np.divide(rank_sums - ranks.sum(axis=1) / 2, sd, out=np.full(len(rank_sums), np.inf), where=sd > 0)
    p: Floats = special.ndtr(z)
    # Doubled ranks are whole numbers, even where ties share one.
    doubled_ranks = np.rint(2 * np.sort(ranks, axis=1)).astype(int)
    doubled_sums = np.rint(2 * rank_sums).astype(int)
    if n <= _EXACT_WITH_TIES_UP_TO:
        for pair, pattern in enumerate(doubled_ranks.tolist()):
            p[pair] = _signed_rank_cdf(tuple(pattern))[doubled_sums[pair]]
    elif n <= _EXACT_UP_TO:
        untied = tuple(range(2, 2 * n + 1, 2))
        has_no_ties = (doubled_ranks == untied).all(axis=1)
        p[has_no_ties] = _signed_rank_cdf(untied)[doubled_sums[has_no_ties]]
    return p


@lru_cache(maxsize=256)
def _signed_rank_cdf(ranks: tuple[int, ...]) -> Floats:
    """Return the distribution function of the sum of those `ranks` that a fair coin picks."""
    probabilities = np.zeros(sum(ranks) + 1)
    probabilities[0] = 1.0
    for rank in ranks:
        probabilities = (probabilities + np.roll(probabilities, rank)) / 2
    return np.cumsum(probabilities)


def wilcoxon_floor(n: int, k: int) -> float:
    """Return the smallest Holm-adjusted p-value that n blocks can give to a pair among k methods."""
    return min(1.0, math.ldexp(math.comb(k, 2), 1 - n))


def blocks_needed(k: int) -> int:
    """Return the fewest blocks with which Wilcoxon's test and Holm's adjustment can part any of k methods."""
    n = 1
    while wilcoxon_floor(n, k) > ALPHA:
        n += 1
    return n
