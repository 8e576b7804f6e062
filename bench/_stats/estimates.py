"""Means with their variances: over overlapping splits of one data set, and pooled over several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from bench._arrays import Bools, Floats
from bench._stats import ALPHA
from bench._stats.ranks import difference

# Fewer splits say too little about their own spread for a t-test to notice even a broken learner.
MIN_SPLITS_FOR_T = 5
# An unstable learner's splits are more alike than Nadeau and Bengio's correction assumes. With their overlap
# counted so many times, the verdicts keep their level for a nearest-neighbour learner too.
_OVERLAP_WEIGHT = 1.6
_DRAWS = 1000


@dataclass(frozen=True)
class Estimate:
    """Several means at once. Each follows Student's t distribution; an unknown variance is NaN."""

    mean: Floats
    variance: Floats
    degrees_of_freedom: Floats

    def chance_below(self, limit: float) -> Floats:
        """With no variance at all, the mean is simply below the limit or it is not."""
        certain = np.where(self.mean < limit, np.inf, -np.inf)
        t = np.divide(limit - self.mean, np.sqrt(self.variance), out=certain, where=self.variance != 0)
        return np.asarray(special.stdtr(self.degrees_of_freedom, t))

    def below_p(self, limit: float = 0.0) -> Floats:
        """One-sided p-values, which are small where the mean is clearly below the limit."""
        p = Estimate(-self.mean, self.variance, self.degrees_of_freedom).chance_below(-limit)
        return np.where((self.mean == limit) & (self.variance == 0), 1.0, p)

    def two_sided_p(self) -> Floats:
        return np.minimum(
            1.0, 2 * Estimate(-np.abs(self.mean), self.variance, self.degrees_of_freedom).below_p()
        )

    def upper_limit(self, level: float) -> Floats:
        """The limit at which `below_p` reaches the level."""
        return np.asarray(
            self.mean + special.stdtrit(self.degrees_of_freedom, 1 - level) * np.sqrt(self.variance)
        )

    def confidence_interval(self) -> tuple[Floats, Floats]:
        high = self.upper_limit(ALPHA / 2)
        return 2 * self.mean - high, high


def pooled(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of independent estimates, with Welch and Satterthwaite's degrees of freedom."""
    variances = np.array([estimate.variance for estimate in estimates])
    total = variances.sum(axis=0)
    shares = np.divide(variances, total, out=np.ones(variances.shape), where=total > 0)
    degrees_of_freedom = 1 / (shares**2 / [estimate.degrees_of_freedom for estimate in estimates]).sum(axis=0)
    return Estimate(
        np.mean([estimate.mean for estimate in estimates], axis=0),
        total / len(shares) ** 2,
        degrees_of_freedom,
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
    # Shape (k,): the variance that the choice of test rows gives one split's loss. Only few splits need it.
    row_variance: Floats | None = None
    # Shape (k, n, parts): `jackknife_noise` on each split, which gives that variance for a difference too.
    # NaN where it is unknown, and past the last part of a split that has fewer.
    row_noise: Floats | None = None

    @property
    def splits(self) -> int:
        return int(self.losses.shape[1])

    def only(self, methods: Sequence[int]) -> SplitLosses:
        arrays = {name: getattr(self, name) for name in ("losses", "stand_ins", "row_variance", "row_noise")}
        return replace(
            self, **{name: each[list(methods)] for name, each in arrays.items() if each is not None}
        )

    def with_reference(self, losses: Floats) -> SplitLosses:
        """With one more method at the end, whose loss on each split is taken as given."""
        arrays = {name: getattr(self, name) for name in ("stand_ins", "row_variance", "row_noise")}
        longer: dict[str, Any] = {
            name: np.concatenate([each, np.zeros_like(each[:1])])
            for name, each in arrays.items()
            if each is not None
        }
        return replace(self, losses=np.vstack([self.losses, losses]), **longer)

    def rescaled(self, origin: float, unit: float) -> SplitLosses:
        return replace(
            self,
            losses=(self.losses - origin) / unit,
            step=self.step / unit,
            row_variance=None if self.row_variance is None else self.row_variance / unit**2,
            row_noise=None if self.row_noise is None else self.row_noise / unit,
        )

    def means(self) -> Estimate:
        spread = self.losses.var(axis=1, ddof=1) if self.splits > 1 else np.zeros(len(self.losses))
        factor = 1.0 if self.splits == 1 else self._factor(1.0)
        return self._estimate(self.losses, spread, self._row_variance, factor)

    def gaps(self, method: int) -> Floats:
        """The method's losses minus each method's, shape (k, n). A stand-in never counts as a win."""
        gaps, _ = difference(self.losses[method], self.losses)
        return gaps if self.stand_ins is None else np.where(self.stand_ins[method], np.maximum(gaps, 0), gaps)

    def gains_over(self, method: int) -> Floats:
        """The method's losses minus each method's, where a stand-in of the others gains nothing."""
        gains, _ = difference(self.losses[method], self.losses)
        return gains if self.stand_ins is None else np.where(self.stand_ins, np.minimum(gains, 0), gains)

    def mean_gaps(self, method: int) -> Estimate:
        """What a verdict on the method against each other rests on."""
        gaps = self.gaps(method)
        by_rows = np.full(len(gaps), np.nan)
        if self.row_noise is not None:
            paired = np.nansum((self.row_noise[method] - self.row_noise) ** 2, axis=2).mean(axis=1)
            unknown = np.asarray(np.isnan(self.row_noise[:, :, 0]).any(axis=1))
            # Two that agree on every tested row could still differ on the next.
            by_rows = np.where(unknown | unknown[method], np.nan, np.maximum(paired, self.step**2))
        if self.splits == 1:
            by_rows = np.where(np.isnan(by_rows), self._row_variance[method] + self._row_variance, by_rows)
        spread = self._spread(gaps, self._without_jumps(gaps))
        return self._estimate(gaps, spread, by_rows, self._factor(_OVERLAP_WEIGHT))

    def corrected_mean(self, differences: Floats) -> Estimate:
        """Nadeau and Bengio's estimate for each row of paired differences, over two splits or more."""
        unknown = np.full(len(differences), np.nan)
        return self._estimate(differences, self._spread(differences, differences), unknown, self._factor(1.0))

    def luck(self) -> Floats:
        """Shape (k, m): its product with its own transpose is the covariance of the mean losses."""
        factor = 1.0 if self.splits == 1 else self._factor(_OVERLAP_WEIGHT)
        if self.row_noise is not None:
            noise = np.nan_to_num(self.row_noise).reshape(len(self.losses), -1)
            return np.asarray(noise * np.sqrt(factor / self.splits))
        if self.splits == 1:
            return np.diag(np.sqrt(np.nan_to_num(self._row_variance)))
        centred = self.losses - self.losses.mean(axis=1, keepdims=True)
        return np.asarray(centred * np.sqrt(factor / (self.splits - 1)))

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

    def _spread(self, differences: Floats, noise: Floats) -> Floats:
        if self.splits == 1:
            return np.zeros(len(noise))
        # Losses move in steps, so a difference that never varies has a spread hidden by that rounding.
        hidden = np.where(differences.any(axis=1), self.step**2 / 12, 0.0)
        return np.where(np.ptp(noise, axis=1) <= 1e-9 * self.step, hidden, noise.var(axis=1, ddof=1))

    @property
    def _row_variance(self) -> Floats:
        return np.full(len(self.losses), np.nan) if self.row_variance is None else self.row_variance

    def _factor(self, overlap_weight: float) -> float:
        """From the variance of one split to that of a mean over splits that share training rows."""
        ratio = self.test_rows / self.train_rows
        # On one split, the ratio stands for the luck of training, which the test rows do not show.
        return 1 + min(ratio, 1.0) if self.splits == 1 else 1 / self.splits + overlap_weight * ratio

    def _estimate(self, values: Floats, spread: Floats, by_rows: Floats, factor: float) -> Estimate:
        """The test rows explain part of the spread between splits, and know that part much better."""
        known = by_rows if self.splits == 1 else np.nan_to_num(by_rows)
        rest = np.maximum(spread - known, 0.0)
        parts = self.test_rows if self.row_noise is None else np.isfinite(self.row_noise).sum(axis=2).max()
        doubt = known**2 / max(parts - 1, 1) + rest**2 / max(self.splits - 1, 1)
        degrees_of_freedom = np.divide((known + rest) ** 2, doubt, out=np.ones(len(values)), where=doubt > 0)
        return Estimate(values.mean(axis=1), (known + rest) * factor, degrees_of_freedom)


def share_variance(share: Floats, rows: float) -> Floats:
    """The variance of a share of rows. Agresti and Coull's four added rows keep a share of 0 uncertain."""
    adjusted = (share * rows + 2) / (rows + 4)
    return adjusted * (1 - adjusted) / (rows + 4)


def jackknife_noise(left_out: Floats) -> Floats:
    """From a statistic's values with each part of the rows left out. Its squares sum to the variance."""
    return np.asarray((left_out - left_out.mean()) * np.sqrt(1 - 1 / len(left_out)))


def winners_losses(datasets: Sequence[SplitLosses]) -> Floats:
    """On each data set, the loss to expect on new rows from whichever method has the least mean loss.

    This is the bootstrap bias correction of Tsamardinos, Greasidou and Borboudakis (2018) with normal draws
    in place of resampled rows: the luck that a draw adds for choosing is taken away for scoring.
    """
    random = np.random.default_rng(0)

    def draws(dataset: SplitLosses) -> Floats:
        luck = dataset.luck()
        half = random.normal(size=(_DRAWS // 2, luck.shape[1])) @ luck.T
        return np.concatenate([half, -half])

    means = np.array([dataset.losses.mean(axis=1) for dataset in datasets])[:, None, :]
    lucks = np.array([draws(dataset) for dataset in datasets], dtype=np.float32)
    winners = (means.sum(axis=0) + lucks.sum(axis=0)).argmin(axis=1)
    return np.asarray((means[:, 0, winners] - lucks[:, np.arange(_DRAWS), winners]).mean(axis=1))
