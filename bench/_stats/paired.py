"""Tests of paired differences: between methods over blocks, and between two runs of one method.

`differences` has a row per pair of methods and a column per block.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from bench._arrays import Floats
from bench._stats import ALPHA
from bench._stats.estimates import MIN_SPLITS_FOR_T, SplitLosses
from bench._stats.ranks import difference, rank_rows

# The sample sizes up to which scipy.stats.wilcoxon counts sign patterns by default.
_EXACT_UP_TO = 50
_EXACT_WITH_TIES_UP_TO = 13
# The least standard deviation of a log time ratio that is assumed for few splits.
_ASSUMED_TIME_SPREAD = 0.25


def holm(p: Floats) -> Floats:
    """Holm's step-down adjustment over one family of p-values."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1.0)


def wilcoxon_p(differences: Floats, noise: Floats) -> Floats:
    """Two-sided signed-rank p-values as scipy's defaults give them, but 1 where all differences are zero."""
    ranks = _size_ranks(differences, noise)
    smaller_sum = np.minimum((ranks * (differences > 0)).sum(axis=1), (ranks * (differences < 0)).sum(axis=1))
    return np.minimum(1.0, 2 * _chance_of_at_most(smaller_sum, ranks))


@dataclass(frozen=True)
class SignedRanks:
    """Wilcoxon's one-sided test of each row of differences, whose float noise has the given size."""

    differences: Floats
    noise: Floats

    @property
    def mean(self) -> Floats:
        return np.asarray(self.differences.mean(axis=1))

    def below_p(self, limit: Floats | float = 0.0) -> Floats:
        """Small where the differences are mostly below the limit."""
        shifted = self.differences - np.reshape(limit, (-1, 1))
        shifted = np.where(np.abs(shifted) > self.noise, shifted, 0.0)
        ranks = _size_ranks(shifted, self.noise)
        return _chance_of_at_most((ranks * (shifted > 0)).sum(axis=1), ranks)

    def upper_limit(self, level: float) -> Floats:
        """The limit at which `below_p` reaches the level, and at least the mean."""
        low, high = self.differences.min(axis=1), self.differences.max(axis=1)
        for _ in range(30):
            middle = (low + high) / 2
            is_enough = self.below_p(middle) <= level
            low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
        return np.asarray(np.maximum(high, self.mean))


def _size_ranks(differences: Floats, noise: Floats) -> Floats:
    """The ranks of the absolute differences. Zeros are not ranked, and get 0."""
    nonzero = differences != 0
    ranks = rank_rows(np.where(nonzero, np.abs(differences), -1.0), np.where(nonzero, noise, 0.0))
    return np.where(nonzero, ranks - (~nonzero).sum(axis=1, keepdims=True), 0.0)


def _chance_of_at_most(sums: Floats, ranks: Floats) -> Floats:
    """scipy tries every sign pattern of a small sample with ties. Counting them is the same and quicker."""
    n = ranks.shape[1]
    spread = np.sqrt((ranks**2).sum(axis=1) / 4)
    z = np.divide(sums - ranks.sum(axis=1) / 2, spread, out=np.full(len(sums), np.inf), where=spread > 0)
    p: Floats = special.ndtr(z)
    # Doubled ranks are whole numbers, even where ties share one.
    doubled, doubled_sums = np.rint(2 * np.sort(ranks, axis=1)).astype(int), np.rint(2 * sums).astype(int)
    if n <= _EXACT_WITH_TIES_UP_TO:
        for pair, pattern in enumerate(doubled.tolist()):
            p[pair] = _signed_rank_cdf(tuple(pattern))[doubled_sums[pair]]
    elif n <= _EXACT_UP_TO:
        untied = tuple(range(2, 2 * n + 1, 2))
        exact = (doubled == untied).all(axis=1)
        p[exact] = _signed_rank_cdf(untied)[doubled_sums[exact]]
    return p


@lru_cache(maxsize=256)
def _signed_rank_cdf(ranks: tuple[int, ...]) -> Floats:
    """The distribution of the sum of those `ranks` that a fair coin picks."""
    chances = np.zeros(sum(ranks) + 1)
    chances[0] = 1.0
    for rank in ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    return np.cumsum(chances)


def wilcoxon_floor(n: int, k: int) -> float:
    """The smallest Holm-adjusted p-value that n blocks can give to a pair among k methods."""
    return min(1.0, math.ldexp(math.comb(k, 2), 1 - n))


def blocks_needed(k: int) -> int:
    """The fewest blocks with which Wilcoxon's test and Holm's adjustment can tell any of k methods apart."""
    n = 1
    while wilcoxon_floor(n, k) > ALPHA:
        n += 1
    return n


def loss_shift_p(before: SplitLosses, after: SplitLosses, *, are_proportions: bool) -> float | None:
    """Two-sided. `are_shares` says that a loss, without its sign, is a share of the test rows."""
    gaps, _ = difference(after.losses, before.losses)
    by_rows = sum(math.nan if side.row_variance is None else side.row_variance[0] for side in (before, after))
    if after.splits >= MIN_SPLITS_FOR_T or (math.isnan(by_rows) and after.splits > 1):
        return max(float(side.corrected_mean(gaps).two_sided_p()[0]) for side in (before, after))
    if gaps.min() < 0 < gaps.max():
        return 1.0
    # The splits overlap, so together they count as no more than the test rows of one.
    if are_proportions:
        return _fisher_p(before, after)
    return None if math.isnan(by_rows) else float(2 * special.ndtr(-abs(gaps.mean()) / math.sqrt(by_rows)))


def _fisher_p(*sides: SplitLosses) -> float:
    # It is slow to import, and only a changed study with few splits comes here.
    from scipy.stats import fisher_exact

    shares = [(abs(side.losses.mean()), side.test_rows) for side in sides]
    return float(
        fisher_exact([[round(share * rows), round((1 - share) * rows)] for share, rows in shares]).pvalue
    )


def ratio_beyond_p(ratios: Floats, margin: float) -> float:
    """The p-value that ratios of times lie beyond `margin`."""
    excess, n = np.log(ratios / margin), len(ratios)
    if excess.mean() <= 0:
        return 1.0
    spread = float(excess.std(ddof=1)) if n > 1 else 0.0
    if n >= MIN_SPLITS_FOR_T and spread > 0:
        return float(2 * special.stdtr(n - 1, -excess.mean() / spread * math.sqrt(n)))
    return float(2 * special.ndtr(-excess.mean() / max(spread, _ASSUMED_TIME_SPREAD) * math.sqrt(n)))
