"""Regression metrics."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from bench._arrays import Floats
from bench._methods.metrics.base import Metric, builtin
from bench._task.base import Predictions
from bench._task.regression import pinball_losses


def _rmse(predictions: Predictions) -> float:
    return math.sqrt(predictions.mean((predictions.y_true - predictions.y_pred) ** 2))


def _mae(predictions: Predictions) -> float:
    return predictions.mean(np.abs(predictions.y_true - predictions.y_pred))


def _r2(predictions: Predictions) -> float | None:
    y_true = predictions.y_true
    variance = predictions.mean((y_true - predictions.mean(y_true)) ** 2)
    return 1 - _rmse(predictions) ** 2 / variance if np.ptp(y_true) and variance else None


def _mape(predictions: Predictions) -> float | None:
    y_true = predictions.y_true
    return predictions.mean(np.abs(predictions.y_pred / y_true - 1)) if y_true.all() else None


def _rmsle(predictions: Predictions) -> float | None:
    """Compute the root mean squared logarithmic error.

    A prediction below zero counts as zero, or one such row would leave a learner without a score.
    """
    if predictions.y_true.min() < 0:
        return None
    return math.sqrt(
        predictions.mean((np.log1p(predictions.y_true) - np.log1p(predictions.y_pred.clip(0))) ** 2)
    )


def _poisson_deviance(predictions: Predictions) -> float | None:
    """Compute the mean Poisson deviance. A prediction of zero or less counts as a tiny, costly mean."""
    y_true = predictions.y_true
    if y_true.min() < 0:
        return None
    means = np.where(predictions.y_pred > 0, predictions.y_pred, 1e-6 * (y_true.mean() or 1.0))
    return 2 * predictions.mean(y_true * np.log(np.where(y_true > 0, y_true / means, 1)) - y_true + means)


def _spearman(predictions: Predictions) -> float | None:
    """Compute Spearman's rank correlation, which is 0 for a constant prediction.

    A row of weight 2 counts as two such rows would.
    """

    def centred_ranks(values: Floats) -> Floats:
        indices = np.unique(values, return_inverse=True)[1]
        counts = np.bincount(indices, predictions.weights)
        return np.asarray((counts.cumsum() - counts / 2 - counts.sum() / 2)[indices])

    true, predicted = centred_ranks(predictions.y_true), centred_ranks(predictions.y_pred)
    if not predictions.mean(true**2):
        return None
    spread = math.sqrt(predictions.mean(true**2) * predictions.mean(predicted**2))
    return predictions.mean(true * predicted) / spread if spread else 0.0


def not_below_zero(minimum: float, maximum: float) -> str | None:
    return f"needs a target of 0 or more, but it goes down to {minimum:g}" if minimum < 0 else None


def _away_from_zero(minimum: float, maximum: float) -> str | None:
    if not minimum <= 0 <= maximum:
        return None
    return f"divides by the target, which must keep away from 0, but it runs from {minimum:g} to {maximum:g}"


_error = partial(builtin, task="regression", higher_is_better=False, bounds=(0.0, math.inf), has_unit=True)
_agreement = partial(builtin, task="regression", higher_is_better=True)
METRICS = (
    _error("rmse", "RMSE", _rmse, aliases=("neg_root_mean_squared_error",)),
    _error("mae", "MAE", _mae, objective="absolute", aliases=("neg_mean_absolute_error",)),
    _agreement("r2", "R²", _r2, bounds=(-math.inf, 1.0)),
    _error(
        "mape",
        "MAPE",
        _mape,
        objective="relative",
        has_unit=False,
        target_problem=_away_from_zero,
        aliases=("neg_mean_absolute_percentage_error",),
    ),
    _error(
        "rmsle",
        "RMSLE",
        _rmsle,
        objective="log",
        target_problem=not_below_zero,
        aliases=("neg_root_mean_squared_log_error",),
    ),
    _agreement("spearman", "Spearman's correlation", _spearman, bounds=(-1.0, 1.0)),
    _error(
        "poisson_deviance",
        "Poisson deviance",
        _poisson_deviance,
        objective="poisson",
        target_problem=not_below_zero,
        aliases=("neg_mean_poisson_deviance",),
    ),
)


def pinball_metric(level: float) -> Metric:
    """Define the mean pinball loss, which the quantile of this level minimises."""

    def compute(predictions: Predictions) -> float:
        return predictions.mean(pinball_losses(predictions.y_true - predictions.y_pred, level))

    return _error("pinball", f"pinball loss at {level:g}", compute, id=f"pinball-{level!r}", objective=level)
