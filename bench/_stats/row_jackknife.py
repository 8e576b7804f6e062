"""The variance of mean losses, and of their differences, from a jackknife over the test rows.

A few splits tell their own variance badly, and a t-test on them misses even a large lead. The test rows tell
it well. What they cannot show is added: the variance that the training rows cause, and what the splits vary
beyond their rows.

There are k methods and n splits. The rows are dealt into parts, which are left out in turn.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bench._arrays import Floats
from bench._stats.estimates import Estimate, from_components

# Two rows' losses are correlated, as each trains the model that predicts the other. That adds up to the whole
# variance that refitting gives a row's loss. For an error rate half suffices, even for an unstable fit.
_REFIT_WEIGHT, _REFIT_WEIGHT_IF_DISCRETE = 1.0, 0.5
# Where no row is tested twice, nothing measures refitting, and this share of the rows' variance is added.
_UNMEASURED_REFIT_WEIGHT = 0.8
# Under splits in time the oldest rows train every model, so their luck does not even out over the periods.
_REFIT_WEIGHT_IN_TIME = 1.5
# From period to period, a lead is taken to have at most this standard deviation, as a share of the loss.
_MAX_PERIOD_SD = 0.2
# The level at which two estimates are compared, to take the one with the narrower interval.
_TYPICAL_ALPHA = 0.01


@dataclass(frozen=True)
class RowJackknife:
    """The jackknife of random or given splits. A row has the same part in every split that tests it."""

    # Shape (k, n, parts). On each split, the squares sum to the variance of its loss. NaN where unknown.
    deviations: Floats
    # Shape (k, n): how a split's loss changes if each row weighs 1 / the number of splits that test it.
    # The deviations are those of the weighted loss.
    shifts: Floats
    # Shape (k, parts). The squares sum to the variance that other training rows would give one row's loss.
    # NaN where no row is tested twice.
    refit_deviations: Floats
    degrees_of_freedom: float
    # The rows that some split tests, and the rows of one split, for training and test together.
    tested_rows: float
    split_rows: float
    # How many times the variance of the weighted mean that of the plain mean is (Kish's design effect).
    design_effect: float = 1.0
    # Whether a row's loss takes a few values, as in an error rate or a cost.
    is_discrete: bool = False

    def mapped(self, function: Callable[[Floats], Floats]) -> Self:
        """Apply a function to each array over methods, to select some or to change their unit."""
        return replace(
            self,
            deviations=function(self.deviations),
            shifts=function(self.shifts),
            refit_deviations=function(self.refit_deviations),
        )

    def only(self, methods: Sequence[int], splits: Sequence[int], test_rows: float) -> Self:
        """Select these methods on these splits, which have so many test rows each."""
        tested_rows = min(self.tested_rows, test_rows * len(splits))
        return replace(
            self,
            deviations=self.deviations[np.ix_(methods, splits)],
            shifts=self.shifts[np.ix_(methods, splits)],
            refit_deviations=self.refit_deviations[list(methods)],
            tested_rows=tested_rows,
        )

    def against(self, method: int) -> Self:
        """Return the jackknife of the method's loss minus each method's."""
        return self.mapped(lambda array: array[method] - array)

    def estimate(self, means: Floats, split_variance: Floats) -> Estimate:
        """Give weighted means over the splits their variance. `split_variance` is that between the splits."""
        n = self.deviations.shape[1]
        from_rows = (self._deviations_of_mean**2).sum(axis=1) * self._training_factor
        beyond_rows = np.maximum(split_variance - self.split_variances.mean(axis=1), 0.0)
        return from_components(means, (from_rows, self.degrees_of_freedom), (beyond_rows / n, n - 1))

    def covariance_factor(self) -> Floats:
        """Return a matrix A, such that A @ A.T is the covariance that the rows give the plain means."""
        factor = np.sqrt(self._training_factor * self.design_effect)
        return np.asarray(self._deviations_of_mean * factor[:, None])

    @property
    def split_variances(self) -> Floats:
        """The variance that its test rows give each split's loss, shape (k, n)."""
        return np.asarray((self.deviations**2).sum(axis=2))

    @property
    def _deviations_of_mean(self) -> Floats:
        return np.asarray(self.deviations.mean(axis=1))

    @property
    def _training_factor(self) -> Floats:
        """By how much the luck of the training rows multiplies each variance."""
        return np.asarray(1 + self._refit_weights * min(self.tested_rows / self.split_rows, 1.0))

    @property
    def _refit_weights(self) -> Floats:
        of_one_row = (self._deviations_of_mean**2).sum(axis=1) * self.tested_rows
        of_refit = (self.refit_deviations**2).sum(axis=1)
        share = np.divide(of_refit, of_one_row, out=np.zeros(len(of_refit)), where=of_one_row > 0)
        weight = _REFIT_WEIGHT_IF_DISCRETE if self.is_discrete else _REFIT_WEIGHT
        return np.asarray(np.fmin(weight * share, _UNMEASURED_REFIT_WEIGHT))


@dataclass(frozen=True)
class BlockJackknife(RowJackknife):
    """The jackknife of splits in time. Each period's parts are its own blocks of consecutive rows."""

    def relative_to(self, method: int, sizes: Floats) -> Self:
        """Return `against`, without the noise that leaves the ratio of the two losses as it is.

        A block of large amounts raises both. `sizes` are the losses' distances from a perfect score.
        """
        larger = np.maximum(sizes[method], sizes)
        own, other = (
            np.divide(each, larger, out=np.ones(larger.shape), where=larger > 0)[:, :, None]
            for each in (sizes[method], sizes)
        )
        return replace(
            self.against(method), deviations=other * self.deviations[method] - own * self.deviations
        )

    @property
    def period_variances(self) -> Floats:
        """The variance that its test and training rows give each period's loss, shape (k, n)."""
        return np.asarray(self.split_variances * self._training_factor[:, None])

    @property
    def _deviations_of_mean(self) -> Floats:
        k, n, _ = self.deviations.shape
        return np.asarray(self.deviations.reshape(k, -1) / n)

    @property
    def _refit_weights(self) -> Floats:
        return np.full(len(self.deviations), _REFIT_WEIGHT_IN_TIME)


def mean_over_periods(
    differences: Floats, variances: Floats, degrees_of_freedom: float, sizes: Floats | None, *, rescale: bool
) -> Estimate:
    """Estimate each mean difference in loss over the periods tested. The arrays have shape (k, n).

    `variances` are those within each period. `sizes` are the larger of the two losses, as distances from a
    perfect score, or None if those are unknown. With `rescale` a difference counts as a share of that size,
    so that a period of large amounts does not drown the others.

    What the periods vary beyond their rows is added. A lead of 20% in one period and 80% in another would
    then prove nothing, so that part is capped.
    """
    n = differences.shape[1]
    if sizes is not None and rescale:
        weights = np.divide(
            sizes.mean(axis=1, keepdims=True), sizes, out=np.ones(sizes.shape), where=sizes > 0
        )
        differences, variances = differences * weights, variances * weights**2
    mean, within = differences.mean(axis=1), variances.mean(axis=1)
    from_rows = within / n, degrees_of_freedom
    if n == 1:
        return from_components(mean, from_rows)
    between = np.maximum(differences.var(axis=1, ddof=1) - within, 0.0)
    measured = from_components(mean, from_rows, (between / n, n - 1))
    if sizes is None:
        return measured
    capped = from_components(mean, from_rows, ((_MAX_PERIOD_SD * sizes.mean(axis=1)) ** 2 / n, np.inf))
    return capped.where(capped.upper_limit(_TYPICAL_ALPHA) < measured.upper_limit(_TYPICAL_ALPHA), measured)
