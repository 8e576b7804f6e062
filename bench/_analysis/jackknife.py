"""The variance that the sampling of test rows gives a score, for any metric, by a grouped jackknife."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bench._arrays import Floats
from bench._methods.metrics.base import Metric
from bench._stats.estimates import Estimate, jackknife_deviations, proportion_variance
from bench._store.scores import StoredPredictions

JACKKNIFE_PARTS = 20
# More parts tell the variance better, which a test far out in the tail needs. Many rows make them slow.
_PRECISE_PARTS = 100
_MAX_ROWS_FOR_PRECISE = 5000


def is_proportion(metric: Metric) -> bool:
    """Return whether the metric is a proportion of rows: it is then binomial, and overlooks a rare class."""
    return metric.id in ("error", "accuracy")


def loss_deviations(metric: Metric, tested: StoredPredictions, n_parts: int = JACKKNIFE_PARTS) -> Floats:
    """Return the loss's `jackknife_deviations`, or an empty array if some replicate is undefined.

    A group's rows are left out together.
    """
    parts = np.unique(tested.groups, return_inverse=True)[1] % n_parts
    replicates = np.array(
        [metric.loss_or_nan(tested.predictions.take(parts != part)) for part in np.unique(parts)]
    )
    if len(replicates) < 2 or np.isnan(replicates).any():
        return np.empty(0)
    return jackknife_deviations(replicates)


def estimate_loss(metric: Metric, tested: StoredPredictions, *, is_precise: bool = False) -> Estimate:
    """Estimate the loss on these rows. Its mean or its variance is NaN where they leave it undefined."""
    rows = len(np.unique(tested.rows))
    loss = np.array([metric.loss_or_nan(tested.predictions)])
    n_parts = _PRECISE_PARTS if is_precise and rows <= _MAX_ROWS_FOR_PRECISE else JACKKNIFE_PARTS
    deviations = loss_deviations(metric, tested, n_parts)
    variance = np.array([(deviations**2).sum() if len(deviations) else np.nan])
    if is_proportion(metric):
        variance = np.maximum(variance, proportion_variance(np.abs(loss), rows))
    return Estimate(loss, variance, np.array([max(len(deviations) - 1.0, 1.0)]))


def weighted_mean_loss(losses: Sequence[Estimate], rows: Sequence[int]) -> Estimate:
    """Average the losses on disjoint sets of rows, weighted by the sizes of those sets."""
    weights = np.array(rows)[:, None] / sum(rows)
    means = np.array([loss.mean for loss in losses])
    variances = np.array([loss.variance for loss in losses])
    degrees_of_freedom = np.array([loss.degrees_of_freedom for loss in losses])
    return Estimate(
        mean=(weights * means).sum(axis=0),
        variance=(weights**2 * variances).sum(axis=0),
        degrees_of_freedom=1 / (weights**2 / degrees_of_freedom).sum(axis=0),
    )


def scores_with_intervals(metric: Metric, loss: Estimate) -> Floats:
    """Turn losses into three rows: the scores, and the limits of their 95% confidence intervals."""
    sign = metric.loss(1.0)
    limits = np.sort(sign * np.array(loss.confidence_interval()), axis=0)
    # Adding 0 turns -0.0 into 0.0.
    return np.vstack([sign * loss.mean + 0.0, np.clip(limits, *metric.bounds)])
