"""The losses of several methods on the same splits of one data set, and the variances of their means.

The variances come from the test rows where their predictions are known: see `row_jackknife`. Otherwise they
come from the splits, with Nadeau and Bengio's correction for the training rows that those share.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bench._arrays import Bools, Floats
from bench._stats.estimates import Estimate, from_components
from bench._stats.ranks import difference
from bench._stats.row_jackknife import BlockJackknife, RowJackknife, mean_over_periods

# Fewer splits say too little about their own variance for a t-test to notice even a broken learner.
MIN_SPLITS_FOR_T = 5
# An unstable learner's splits are more correlated than Nadeau and Bengio's correction assumes. With their
# overlap counted so many times, the tests keep their level for a nearest-neighbour learner too.
_OVERLAP_WEIGHT = 1.6
PairedTest = Literal["corrected_t", "paired_rows", "paired_blocks"]


@dataclass(frozen=True)
class SplitLosses:
    """The losses of k methods on the same n splits of one data set."""

    # Shape (k, n).
    losses: Floats
    test_rows: float
    train_rows: float
    # How far one test row can move a loss: 1 / test_rows for an error rate.
    resolution: float
    # Shape (k, n): where a loss is imputed, because the method gave no result.
    imputed: Bools | None = None
    # Shape (k,): the variance that the sampling of test rows gives one split's loss. Only few splits need it.
    row_variance: Floats | None = None
    jackknife: RowJackknife | None = None
    # The loss of perfect predictions, if it is known, and whether no loss is the worst possible.
    perfect_loss: float | None = None
    is_unbounded: bool = False
    # Whether a loss is the mean of a few values, one for each row, as an error rate or a cost is.
    is_discrete: bool = False

    @property
    def n_splits(self) -> int:
        return int(self.losses.shape[1])

    @property
    def test(self) -> PairedTest:
        """The test that `mean_differences` serves."""
        if isinstance(self.jackknife, BlockJackknife):
            return "paired_blocks"
        return "paired_rows" if self.jackknife or self.n_splits == 1 else "corrected_t"

    def only(self, methods: Sequence[int]) -> SplitLosses:
        """Select these methods, in this order."""
        index = list(methods)
        return replace(
            self,
            losses=self.losses[index],
            imputed=None if self.imputed is None else self.imputed[index],
            row_variance=None if self.row_variance is None else self.row_variance[index],
            jackknife=self.jackknife and self.jackknife.mapped(lambda array: array[index]),
        )

    def rescaled(self, origin: float, unit: float) -> SplitLosses:
        """Express the losses as (loss - origin) / unit."""
        return replace(
            self,
            losses=(self.losses - origin) / unit,
            resolution=self.resolution / unit,
            row_variance=None if self.row_variance is None else self.row_variance / unit**2,
            jackknife=self.jackknife and self.jackknife.mapped(lambda array: array / unit),
            perfect_loss=None if self.perfect_loss is None else (self.perfect_loss - origin) / unit,
        )

    def means(self) -> Estimate:
        """Estimate each method's mean loss."""
        split_variance = self._variance_between_splits(self.losses)
        by_splits = self._estimate(self.losses, split_variance, self._row_variance, overlap_weight=1.0)
        if self.jackknife is None:
            return by_splits
        by_rows = self.jackknife.estimate(self.losses.mean(axis=1), split_variance)
        variance = by_rows.variance * self.jackknife.design_effect
        step = self._step_of_mean(self.jackknife)
        # A rare error may not have come up yet. As in Agresti and Coull's interval, two more are allowed for.
        variance = variance + 2 * step**2 if self.is_discrete else np.maximum(variance, step**2 / 3)
        return replace(by_rows, variance=variance).where(np.isfinite(variance), by_splits)

    def on_new_rows(self) -> Estimate:
        """Return `means`, but for splits in time with the variance of one more period added."""
        means = self.means()
        if not isinstance(self.jackknife, BlockJackknife):
            return means
        from_rows = self.jackknife.split_variances.mean(axis=1)
        of_a_period = np.fmax(self._variance_between_splits(self.losses), from_rows)
        # A trend in the losses would take the next period one step further from their mean than the newest.
        drift = (self.losses[:, -1] - means.mean) * (self.n_splits + 1) / max(self.n_splits - 1, 1)
        return replace(means, variance=means.variance + of_a_period + drift**2)

    def differences(self, method: int) -> Floats:
        """Return the method's losses minus each method's, shape (k, n). Its imputed losses never win."""
        differences, _ = difference(self.losses[method], self.losses)
        return self._without_imputed_wins(differences, method)

    def gains_over(self, method: int) -> Floats:
        """Return each method's gain over this one, shape (k, n). Their imputed losses gain nothing."""
        gains, _ = difference(self.losses[method], self.losses)
        if self.imputed is None:
            return gains
        return np.where(self.imputed, np.minimum(gains, 0), gains)

    def mean_differences(self, method: int) -> Estimate:
        """Estimate the means of `differences`, for the paired t-tests of the method against each other."""
        differences = self.differences(method)
        split_variance = self._split_variance(differences, self._centred_by_imputation(differences))
        row_variance = np.full(len(differences), np.nan)
        if self.n_splits == 1:
            row_variance = self._row_variance[method] + self._row_variance
        by_splits = self._estimate(differences, split_variance, row_variance, _OVERLAP_WEIGHT)
        if self.jackknife is None:
            return by_splits
        by_rows = self._mean_differences_by_rows(method, self.jackknife)
        # Two that agree on every tested row could still differ on the next.
        variance = np.maximum(by_rows.variance, self._step_of_mean(self.jackknife) ** 2 / 3)
        return replace(by_rows, variance=variance).where(np.isfinite(variance), by_splits)

    def corrected_mean(self, differences: Floats) -> Estimate:
        """Estimate the mean of each row of paired differences as Nadeau and Bengio do. Needs two splits."""
        split_variance = self._split_variance(differences, differences)
        unknown = np.full(len(differences), np.nan)
        return self._estimate(differences, split_variance, unknown, overlap_weight=1.0)

    def covariance_factor(self) -> Floats:
        """Return a matrix A of shape (k, m), such that A @ A.T is the covariance of the mean losses."""
        if self.jackknife and np.isfinite(factor := self.jackknife.covariance_factor()).all():
            return factor
        if self.n_splits == 1:
            return np.diag(np.sqrt(np.nan_to_num(self._row_variance)))
        centred = self.losses - self.losses.mean(axis=1, keepdims=True)
        return np.asarray(centred * np.sqrt(self._variance_factor(_OVERLAP_WEIGHT) / (self.n_splits - 1)))

    def sizes(self, losses: Floats) -> Floats | None:
        """Return the distances of these losses from a perfect score, or None if that is unknown."""
        return None if self.perfect_loss is None else np.maximum(losses - self.perfect_loss, 0.0)

    def _mean_differences_by_rows(self, method: int, jackknife: RowJackknife) -> Estimate:
        if isinstance(jackknife, BlockJackknife):
            return self._mean_differences_in_time(method, jackknife)
        paired = jackknife.against(method)
        differences = self._without_imputed_wins(self.differences(method) + paired.shifts, method)
        residuals = self._centred_by_imputation(differences)
        return paired.estimate(differences.mean(axis=1), self._variance_between_splits(residuals))

    def _mean_differences_in_time(self, method: int, jackknife: BlockJackknife) -> Estimate:
        sizes = self.sizes(self.losses)
        paired = jackknife.against(method)
        if sizes is not None and self.is_unbounded:
            paired = jackknife.relative_to(method, sizes)
        return mean_over_periods(
            self.differences(method),
            paired.period_variances,
            paired.degrees_of_freedom,
            None if sizes is None else np.maximum(sizes[method], sizes),
            rescale=self.is_unbounded,
        )

    def _step_of_mean(self, jackknife: RowJackknife) -> float:
        """Return how far one row can move the mean over all splits."""
        return self.resolution * self.test_rows / jackknife.tested_rows

    def _without_imputed_wins(self, differences: Floats, method: int) -> Floats:
        if self.imputed is None:
            return differences
        return np.where(self.imputed[method], np.maximum(differences, 0), differences)

    @property
    def _row_variance(self) -> Floats:
        return np.full(len(self.losses), np.nan) if self.row_variance is None else self.row_variance

    def _centred_by_imputation(self, differences: Floats) -> Floats:
        """Centre the differences to each rival apart: on its imputed splits, and on its other ones.

        The jump between the two is no sampling variance. Counted as such, it would shield a rival that
        often fails from being ruled out.
        """
        if self.imputed is None or not self.imputed.any() or self.n_splits < 3:
            return differences
        means = np.zeros(differences.shape)
        for in_group in (self.imputed, ~self.imputed):
            total = (differences * in_group).sum(axis=1, keepdims=True)
            count = np.maximum(1, in_group.sum(axis=1, keepdims=True))
            means += in_group * total / count
        return differences - means

    def _variance_between_splits(self, values: Floats) -> Floats:
        return np.asarray(values.var(axis=1, ddof=1)) if self.n_splits > 1 else np.zeros(len(values))

    def _split_variance(self, differences: Floats, residuals: Floats) -> Floats:
        """Return the variance of the differences between splits, as their `residuals` show it."""
        if self.n_splits == 1:
            return np.zeros(len(residuals))
        # Losses are discrete, so a constant difference other than 0 gets the variance of rounding.
        rounding_variance = np.where(differences.any(axis=1), self.resolution**2 / 12, 0.0)
        is_constant = np.ptp(residuals, axis=1) <= 1e-9 * self.resolution
        return np.where(is_constant, rounding_variance, residuals.var(axis=1, ddof=1))

    def _variance_factor(self, overlap_weight: float) -> float:
        """Return the variance of a mean over overlapping splits, as a multiple of one split's variance."""
        ratio = self.test_rows / self.train_rows
        if self.n_splits == 1:
            # The ratio stands for the variance from the training rows, which the test rows do not show.
            return 1 + min(ratio, 1.0)
        return 1 / self.n_splits + overlap_weight * ratio

    def _estimate(
        self, values: Floats, split_variance: Floats, row_variance: Floats, overlap_weight: float
    ) -> Estimate:
        """Estimate each row's mean from the variance between the splits.

        A known `row_variance` explains part of that, and tells that part much more precisely.
        """
        from_rows = row_variance if self.n_splits == 1 else np.nan_to_num(row_variance)
        remainder = np.maximum(split_variance - from_rows, 0.0)
        factor = self._variance_factor(overlap_weight)
        return from_components(
            values.mean(axis=1),
            (from_rows * factor, self.test_rows - 1),
            (remainder * factor, self.n_splits - 1),
        )
