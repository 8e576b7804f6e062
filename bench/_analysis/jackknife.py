"""How much a score owes to the choice of its test rows, for any metric."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bench._arrays import Floats
from bench._methods.metrics.base import Metric
from bench._stats.estimates import Estimate, jackknife_noise, share_variance
from bench._store.scores import StoredPredictions

PARTS = 20
# More parts tell the variance better, which a test far out in the tail needs. Many rows make them slow.
_MANY_PARTS, _MAX_ROWS_FOR_MANY = 100, 5000


def is_proportion(metric: Metric) -> bool:
    """Such a metric has a binomial variance, and overlooks a rare class."""
    return metric.id in ("error", "accuracy")


def row_noise(metric: Metric, tested: StoredPredictions, count: int = PARTS) -> Floats:
    """The loss's `jackknife_noise`; empty if it cannot be had. A group's rows are left out together.

    All jobs of a split have the same parts, so that their noise can be subtracted.
    """
    parts = np.unique(tested.groups, return_inverse=True)[1] % count
    losses = [_loss(metric, tested.take(parts != part)) for part in np.unique(parts)]
    return np.empty(0) if len(losses) < 2 or np.isnan(losses).any() else jackknife_noise(np.array(losses))


def estimate_loss(metric: Metric, tested: StoredPredictions, *, is_precise: bool = False) -> Estimate:
    """The loss on these rows. Its mean or its variance is NaN where they leave it undefined."""
    rows, loss = len(np.unique(tested.rows)), np.array([_loss(metric, tested)])
    noise = row_noise(metric, tested, _MANY_PARTS if is_precise and rows <= _MAX_ROWS_FOR_MANY else PARTS)
    variance = np.array([(noise**2).sum() if len(noise) else np.nan])
    if is_proportion(metric):
        variance = np.maximum(variance, share_variance(np.abs(loss), rows))
    return Estimate(loss, variance, np.array([max(len(noise) - 1.0, 1.0)]))


def weighted_mean_loss(losses: Sequence[Estimate], rows: Sequence[int]) -> Estimate:
    """Over separate sets of so many rows."""
    shares = np.array(rows)[:, None] / sum(rows)
    means, variances, freedoms = (
        np.array(each)
        for each in zip(*((e.mean, e.variance, e.degrees_of_freedom) for e in losses), strict=True)
    )
    return Estimate(
        (shares * means).sum(axis=0),
        (shares**2 * variances).sum(axis=0),
        1 / (shares**2 / freedoms).sum(axis=0),
    )


def scores_with_intervals(metric: Metric, loss: Estimate) -> Floats:
    """The scores, and the limits of their 95% intervals."""
    limits = np.sort(metric.loss(1.0) * np.array(loss.confidence_interval()), axis=0)
    # Adding 0 turns -0.0 into 0.0.
    return np.vstack([metric.loss(1.0) * loss.mean + 0.0, np.clip(limits, *metric.bounds)])


def _loss(metric: Metric, tested: StoredPredictions) -> float:
    try:
        loss = metric.loss_of(tested.predictions)
    except Exception:
        # A user's function may refuse these rows, or be absent from an imported study.
        return np.nan
    return np.nan if loss is None else loss
