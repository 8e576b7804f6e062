"""Means with their variances: over overlapping splits of one data set, and pooled over several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench._arrays import Bools, Floats
from bench._stats.level import LEVEL
from bench._stats.ranks import difference
from bench._stats.tails import t_below, t_quantile

# Fewer splits say too little about their own spread for a t-test to notice even a broken learner.
FEWEST_SPLITS_FOR_T = 5


@dataclass(frozen=True)
class Estimate:
    """Several means at once. Each follows Student's t distribution; an unknown variance is NaN."""

    mean: Floats
    variance: Floats
    freedom: Floats

    def chance_below(self, limit: float) -> Floats:
        """With no variance at all, the mean is simply below the limit or it is not."""
        certain = np.where(self.mean < limit, np.inf, -np.inf)
        t = np.divide(limit - self.mean, np.sqrt(self.variance), out=certain, where=self.variance != 0)
        return t_below(t, self.freedom)

    def above_zero_p(self) -> Floats:
        """One-sided p-values, which are small where the mean is clearly positive."""
        return np.where((self.mean == 0) & (self.variance == 0), 1.0, self.chance_below(0.0))

    def below_zero_p(self) -> Floats:
        return Estimate(-self.mean, self.variance, self.freedom).above_zero_p()

    def two_sided_p(self) -> Floats:
        return np.minimum(1.0, 2 * Estimate(np.abs(self.mean), self.variance, self.freedom).above_zero_p())

    def interval(self) -> tuple[Floats, Floats]:
        margin = t_quantile(1 - LEVEL / 2, self.freedom) * np.sqrt(self.variance)
        return self.mean - margin, self.mean + margin


def pooled(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of independent estimates, with Welch and Satterthwaite's degrees of freedom."""
    variances = np.array([estimate.variance for estimate in estimates])
    total = variances.sum(axis=0)
    shares = np.divide(variances, total, out=np.ones(variances.shape), where=total > 0)
    freedom = 1 / (shares**2 / [estimate.freedom for estimate in estimates]).sum(axis=0)
    return Estimate(
        np.mean([estimate.mean for estimate in estimates], axis=0), total / len(shares) ** 2, freedom
    )


@dataclass(frozen=True)
class SplitLosses:
    """The losses of k methods on the same n splits of one data set."""

    # Shape (k, n).
    losses: Floats
    test_rows: float
    train_rows: float
    # How far one test row can move a loss: 1 / test_rows for an error rate.
    step: float
    # Shape (k, n): where a loss only stands in for a result that the method did not give.
    stand_ins: Bools | None = None
    # Shape (k,): the variance that the choice of test rows gives one split's loss.
    row_variance: Floats | None = None

    @property
    def splits(self) -> int:
        return int(self.losses.shape[1])

    def means(self) -> Estimate:
        if self.splits == 1:
            return self._by_rows(self.losses, self._row_variance)
        return self._by_splits(self.losses, self.losses.var(axis=1, ddof=1))

    def gaps(self, method: int) -> Floats:
        """The method's losses minus each method's, shape (k, n). A stand-in never counts as a win."""
        gaps, _ = difference(self.losses[method], self.losses)
        return gaps if self.stand_ins is None else np.where(self.stand_ins[method], np.maximum(gaps, 0), gaps)

    def gains_over(self, reference: Floats) -> Floats:
        """A loss for each split minus each method's, shape (k, n). A stand-in gains nothing."""
        gains, _ = difference(reference, self.losses)
        return gains if self.stand_ins is None else np.where(self.stand_ins, np.minimum(gains, 0), gains)

    def mean_gaps(self, method: int) -> Estimate:
        if self.splits == 1:
            return self._by_rows(self.gaps(method), self._row_variance[method] + self._row_variance)
        gaps = self.gaps(method)
        return self.mean_of(gaps, self._without_jumps(gaps))

    def _without_jumps(self, gaps: Floats) -> Floats:
        """The gaps, with a rival's stand-ins and its own results each moved to a mean of 0.

        The jump between the two is no luck of the splits. As noise, it would shield a rival that often fails.
        """
        if self.stand_ins is None or not self.stand_ins.any() or self.splits < 3:
            return gaps
        levels = np.zeros(gaps.shape)
        for part in (self.stand_ins, ~self.stand_ins):
            levels += (
                part
                * (gaps * part).sum(axis=1, keepdims=True)
                / np.maximum(1, part.sum(axis=1, keepdims=True))
            )
        return gaps - levels

    def mean_of(self, differences: Floats, noise: Floats | None = None) -> Estimate:
        """The mean of each row of paired differences, for two splits or more. `noise` gives its spread."""
        noise = differences if noise is None else noise
        is_constant = np.ptp(noise, axis=1) <= 1e-9 * self.step
        # Losses move in steps, so a difference that never varies has a spread hidden by that rounding.
        hidden = np.where(differences.any(axis=1), self.step**2 / 12, 0.0)
        return self._by_splits(differences, np.where(is_constant, hidden, noise.var(axis=1, ddof=1)))

    def beats_p(self, reference: Floats) -> Floats:
        """One-sided p-values that each method's loss is below `reference`, which has one per split."""
        gaps = -self.gains_over(reference)
        if self.splits < FEWEST_SPLITS_FOR_T and np.isfinite(self._row_variance).all():
            # The splits overlap, so together they count as no more than the test rows of one.
            by_rows = self._by_rows(gaps, self._row_variance).below_zero_p()
            return np.where((gaps < 0).all(axis=1), by_rows, 1.0)
        return self.mean_of(gaps).below_zero_p() if self.splits > 1 else np.full(len(gaps), np.nan)

    @property
    def _row_variance(self) -> Floats:
        return np.full(len(self.losses), np.nan) if self.row_variance is None else self.row_variance

    def _by_splits(self, values: Floats, spread: Floats) -> Estimate:
        """Nadeau and Bengio's variance of a mean over splits that share training rows."""
        factor = 1 / self.splits + self.test_rows / self.train_rows
        return Estimate(values.mean(axis=1), spread * factor, np.full(len(values), self.splits - 1.0))

    def _by_rows(self, values: Floats, variance: Floats) -> Estimate:
        return Estimate(values.mean(axis=1), variance, np.full(len(values), self.test_rows))


def share_variance(share: Floats, rows: float) -> Floats:
    """The variance of a share of rows. Agresti and Coull's four added rows keep a share of 0 uncertain."""
    adjusted = (share * rows + 2) / (rows + 4)
    return adjusted * (1 - adjusted) / (rows + 4)


def jackknife_variance(left_out: Floats) -> float:
    """The variance of a statistic, from its values with each of several equal parts of the rows left out."""
    return float((len(left_out) - 1) * left_out.var())
