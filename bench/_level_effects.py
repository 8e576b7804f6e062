"""The effects of a column's levels on some outcomes, by a one-way random-effects model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bench._arrays import Floats, Ints

MIN_CODES = 5
# Where nearly all rows have one of three values, as in a count of adults, any curve looks rough.
_MIN_COMMON_CODES = 3.5
# The von Neumann ratio of the levels' means in the order of their numbers is near 1 where the order means
# nothing, and near 0 for a smooth curve.
_MIN_ROUGHNESS = 0.35


class LevelEffects(NamedTuple):
    # For each level: its weight, and its mean outcomes less the overall means.
    sizes: Floats
    means: Floats
    # For each outcome: the variances within and between levels.
    within: Floats
    between: Floats

    @classmethod
    def fit(cls, levels: Ints, count: int, outcomes: Floats, weights: Floats) -> LevelEffects:
        """Fit by the method of moments. `outcomes` is rows by columns, and `weights` have a mean near 1."""
        total = weights.sum() or 1
        centred = outcomes - weights @ outcomes / total
        sizes = np.bincount(levels, weights, count).astype(np.float64)
        sums = np.column_stack([np.bincount(levels, weights * column, count) for column in centred.T])
        means = sums / sizes[:, None].clip(1e-12)
        explained, present = (sums * means).sum(axis=0), np.count_nonzero(sizes)
        within = (weights @ np.square(centred) - explained).clip(0) / max(len(levels) - present, 1)
        between = (explained - (present - 1) * within).clip(0) / max(total - sizes @ sizes / total, 1e-12)
        return cls(sizes, means, within, between)

    @property
    def shrunken_means(self) -> Floats:
        """The empirical Bayes estimates of the effects."""
        signal = self.sizes[:, None] * self.between
        return signal / (signal + self.within + 1e-12) * self.means

    def are_rough(self, min_roughness: float = _MIN_ROUGHNESS) -> bool:
        """Whether neighbouring levels are hardly more alike than any others, as those of a code are."""
        sizes, signal = self.sizes.clip(1e-12), self.between.sum()
        shares = sizes / sizes.sum()
        if len(sizes) < MIN_CODES or not signal or shares @ shares > 1 / _MIN_COMMON_CODES:
            return False
        ranks = np.cumsum(shares) - shares / 2 - 0.5
        trend = np.square((shares * ranks) @ self.means).sum() / (shares @ ranks**2)
        if trend > (1 - min_roughness) * signal:
            return False
        # The squared steps between neighbours' means, beyond what sampling noise gives.
        noise = (1 / sizes[1:] + 1 / sizes[:-1]) * self.within.sum()
        excess = np.square(np.diff(self.means, axis=0)).sum(axis=1) - noise
        return bool(np.average(excess, weights=1 / (noise + 2 * signal) ** 2) > min_roughness * 2 * signal)
