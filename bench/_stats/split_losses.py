"""The losses of several methods on the same splits of one data set, and the variances of their means.

Splits share training rows, so their losses are correlated. Nadeau and Bengio's correction allows for that.
With few splits, a jackknife over the test rows gives the part of the variance that those rows cause.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench._arrays import Array, Bools, Floats
from bench._stats.estimates import Estimate
from bench._stats.ranks import difference

# Fewer splits say too little about their own variance for a t-test to notice even a broken learner.
MIN_SPLITS_FOR_T = 5
# An unstable learner's splits are more correlated than Nadeau and Bengio's correction assumes. With their
# overlap counted so many times, the tests keep their level for a nearest-neighbour learner too.
_OVERLAP_WEIGHT = 1.6
_OPTIONAL_ARRAYS = ("imputed", "row_variance", "jackknife")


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
    # Shape (k, n, parts): `jackknife_deviations` on each split, which give that variance for a difference
    # too. NaN where they are unknown, and past the last part of a split that has fewer.
    jackknife: Floats | None = None

    @property
    def n_splits(self) -> int:
        return int(self.losses.shape[1])

    def only(self, methods: Sequence[int]) -> SplitLosses:
        """Select these methods, in this order."""
        index = list(methods)
        return self._with_methods(self.losses[index], lambda array: array[index])

    def with_reference(self, losses: Floats) -> SplitLosses:
        """Append one more method, whose loss on each split is taken as given and has no row variance."""
        return self._with_methods(
            np.vstack([self.losses, losses]), lambda array: np.concatenate([array, np.zeros_like(array[:1])])
        )

    def rescaled(self, origin: float, unit: float) -> SplitLosses:
        """Express the losses as (loss - origin) / unit."""
        return replace(
            self,
            losses=(self.losses - origin) / unit,
            resolution=self.resolution / unit,
            row_variance=None if self.row_variance is None else self.row_variance / unit**2,
            jackknife=None if self.jackknife is None else self.jackknife / unit,
        )

    def means(self) -> Estimate:
        """Estimate each method's mean loss, with Nadeau and Bengio's variance."""
        if self.n_splits == 1:
            return self._estimate(self.losses, np.zeros(len(self.losses)), self._row_variance, 1.0)
        split_variance = self.losses.var(axis=1, ddof=1)
        return self._estimate(self.losses, split_variance, self._row_variance, self._variance_factor(1.0))

    def differences(self, method: int) -> Floats:
        """Return the method's losses minus each method's, shape (k, n). Its imputed losses never win."""
        differences, _ = difference(self.losses[method], self.losses)
        if self.imputed is None:
            return differences
        return np.where(self.imputed[method], np.maximum(differences, 0), differences)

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
        row_variance = self._paired_row_variance(method)
        factor = self._variance_factor(_OVERLAP_WEIGHT)
        return self._estimate(differences, split_variance, row_variance, factor)

    def corrected_mean(self, differences: Floats) -> Estimate:
        """Estimate the mean of each row of paired differences as Nadeau and Bengio do. Needs two splits."""
        split_variance = self._split_variance(differences, differences)
        unknown = np.full(len(differences), np.nan)
        return self._estimate(differences, split_variance, unknown, self._variance_factor(1.0))

    def covariance_factor(self) -> Floats:
        """Return a matrix A of shape (k, m), such that A @ A.T is the covariance of the mean losses."""
        factor = 1.0 if self.n_splits == 1 else self._variance_factor(_OVERLAP_WEIGHT)
        if self.jackknife is not None:
            deviations = np.nan_to_num(self.jackknife).reshape(len(self.losses), -1)
            return np.asarray(deviations * np.sqrt(factor / self.n_splits))
        if self.n_splits == 1:
            return np.diag(np.sqrt(np.nan_to_num(self._row_variance)))
        centred = self.losses - self.losses.mean(axis=1, keepdims=True)
        return np.asarray(centred * np.sqrt(factor / (self.n_splits - 1)))

    def _with_methods(self, losses: Floats, adapt: Callable[[Array], Array]) -> SplitLosses:
        """Replace the losses by those of other methods, and adapt each further array over methods."""
        arrays: dict[str, Any] = {}
        for name in _OPTIONAL_ARRAYS:
            array = getattr(self, name)
            if array is not None:
                arrays[name] = adapt(array)
        return replace(self, losses=losses, **arrays)

    @property
    def _row_variance(self) -> Floats:
        return np.full(len(self.losses), np.nan) if self.row_variance is None else self.row_variance

    def _paired_row_variance(self, method: int) -> Floats:
        """Return the variance that the test rows give the method's difference to each other, or NaN."""
        variance = np.full(len(self.losses), np.nan)
        if self.jackknife is not None:
            paired = np.nansum((self.jackknife[method] - self.jackknife) ** 2, axis=2).mean(axis=1)
            is_unknown = np.asarray(np.isnan(self.jackknife[:, :, 0]).any(axis=1))
            # Two that agree on every tested row could still differ on the next.
            paired = np.maximum(paired, self.resolution**2)
            variance = np.where(is_unknown | is_unknown[method], np.nan, paired)
        if self.n_splits == 1:
            unpaired = self._row_variance[method] + self._row_variance
            variance = np.where(np.isnan(variance), unpaired, variance)
        return variance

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
        self, values: Floats, split_variance: Floats, row_variance: Floats, factor: float
    ) -> Estimate:
        """Estimate each row's mean from two variance components, with Satterthwaite's degrees of freedom.

        The test rows explain part of the variance between splits, and tell that part much more precisely.
        """
        from_rows = row_variance if self.n_splits == 1 else np.nan_to_num(row_variance)
        remainder = np.maximum(split_variance - from_rows, 0.0)
        total = from_rows + remainder
        parts = self.test_rows if self.jackknife is None else np.isfinite(self.jackknife).sum(axis=2).max()
        denominator = from_rows**2 / max(parts - 1, 1) + remainder**2 / max(self.n_splits - 1, 1)
        degrees_of_freedom = np.divide(total**2, denominator, out=np.ones(len(values)), where=denominator > 0)
        return Estimate(values.mean(axis=1), total * factor, degrees_of_freedom)
