"""Tests of paired differences. `differences` has a row per pair of methods and a column per block."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from scipy import stats

from bench._analysis.level import LEVEL
from bench._analysis.ranks import float_noise, rank_rows
from bench._arrays import Floats

# The sample sizes up to which scipy.stats.wilcoxon counts sign patterns by default.
_EXACT_UP_TO = 50
_EXACT_WITH_TIES_UP_TO = 13


def holm(p: Floats) -> Floats:
    """Holm's step-down adjustment over one family of p-values."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1.0)


def corrected_variance(values: Floats, test_rows: float, train_rows: float) -> Floats:
    """Nadeau and Bengio's variance of the mean of each row, whose splits share training rows."""
    return np.asarray(values.var(axis=-1, ddof=1) * _variance_factor(values, test_rows, train_rows))


def corrected_t_p(differences: Floats, test_rows: float, train_rows: float) -> Floats:
    """Two-sided p-values of the corrected resampled t-test on error rates, for two splits or more."""
    constant = np.ptp(differences, axis=-1) <= float_noise(np.ones(1))
    # Errors move in steps of one test row, so a spread of zero is a spread hidden by that rounding.
    hidden = _variance_factor(differences, test_rows, train_rows) / (12 * test_rows**2)
    variance = np.where(constant, hidden, corrected_variance(differences, test_rows, train_rows))
    t = np.abs(differences.mean(axis=-1)) / np.sqrt(variance)
    return np.asarray(2 * stats.t.sf(t, differences.shape[-1] - 1))


def _variance_factor(values: Floats, test_rows: float, train_rows: float) -> float:
    return float(1 / values.shape[-1] + test_rows / train_rows)


def wilcoxon_p(differences: Floats, noise: Floats) -> Floats:
    """Two-sided signed-rank p-values as scipy's defaults give them, but 1 where all differences are zero.

    scipy tries every sign pattern of a small sample with ties. Counting them is the same and far quicker.
    """
    n = differences.shape[1]
    nonzero = differences != 0
    # Zeros take the lowest ranks and are then dropped.
    ranks = rank_rows(np.where(nonzero, np.abs(differences), -1.0), np.where(nonzero, noise, 0.0))
    ranks -= (~nonzero).sum(axis=1, keepdims=True)
    p = np.ones(len(differences))
    for pair in np.flatnonzero(nonzero.any(axis=1)):
        kept = ranks[pair, nonzero[pair]]
        smaller_sum = min(ranks[pair, differences[pair] > 0].sum(), ranks[pair, differences[pair] < 0].sum())
        if n <= (_EXACT_UP_TO if len(set(kept)) == n else _EXACT_WITH_TIES_UP_TO):
            doubled = tuple(sorted(round(2 * rank) for rank in kept))
            p[pair] = min(1.0, 2 * _signed_rank_cdf(doubled)[round(2 * smaller_sum)])
        else:
            z = (kept.sum() / 2 - smaller_sum) / math.sqrt((kept**2).sum() / 4)
            p[pair] = math.erfc(z / math.sqrt(2))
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
    while wilcoxon_floor(n, k) > LEVEL:
        n += 1
    return n
