"""Metrics of predicted numbers."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from bench._arrays import Floats
from bench._methods.metrics.base import builtin
from bench._task.base import Predictions


def _rmse(predictions: Predictions) -> float:
    return math.sqrt(predictions.mean((predictions.truth - predictions.predicted) ** 2))


def _mae(predictions: Predictions) -> float:
    return predictions.mean(np.abs(predictions.truth - predictions.predicted))


def _r2(predictions: Predictions) -> float | None:
    truth = predictions.truth
    variance = predictions.mean((truth - predictions.mean(truth)) ** 2)
    return 1 - _rmse(predictions) ** 2 / variance if np.ptp(truth) and variance else None


def _mape(predictions: Predictions) -> float | None:
    truth = predictions.truth
    return predictions.mean(np.abs(predictions.predicted / truth - 1)) if truth.all() else None


def _rmsle(predictions: Predictions) -> float | None:
    """A prediction below zero counts as zero, or one such row would leave a learner without a score."""
    if predictions.truth.min() < 0:
        return None
    return math.sqrt(
        predictions.mean((np.log1p(predictions.truth) - np.log1p(predictions.predicted.clip(0))) ** 2)
    )


def _poisson_deviance(predictions: Predictions) -> float | None:
    """A prediction of zero or less counts as a tiny mean, and so costs much."""
    truth = predictions.truth
    if truth.min() < 0:
        return None
    means = np.where(predictions.predicted > 0, predictions.predicted, 1e-6 * (truth.mean() or 1.0))
    return 2 * predictions.mean(truth * np.log(np.where(truth > 0, truth / means, 1)) - truth + means)


def _spearman(predictions: Predictions) -> float | None:
    """0 if one value is predicted for all rows. A row of weight 2 counts as two such rows would."""

    def centred_ranks(values: Floats) -> Floats:
        places = np.unique(values, return_inverse=True)[1]
        rows = np.bincount(places, predictions.weights)
        return np.asarray((rows.cumsum() - rows / 2 - rows.sum() / 2)[places])

    true, predicted = centred_ranks(predictions.truth), centred_ranks(predictions.predicted)
    if not predictions.mean(true**2):
        return None
    spread = math.sqrt(predictions.mean(true**2) * predictions.mean(predicted**2))
    return predictions.mean(true * predicted) / spread if spread else 0.0


def not_below_zero(least: float, greatest: float) -> str | None:
    return f"needs a target of 0 or more, but it goes down to {least:g}" if least < 0 else None


def _away_from_zero(least: float, greatest: float) -> str | None:
    problem = (
        f"divides by the target, which must keep away from 0, but it runs from {least:g} to {greatest:g}"
    )
    return problem if least <= 0 <= greatest else None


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
        refusal=_away_from_zero,
        aliases=("neg_mean_absolute_percentage_error",),
    ),
    _error(
        "rmsle",
        "RMSLE",
        _rmsle,
        objective="log",
        refusal=not_below_zero,
        aliases=("neg_root_mean_squared_log_error",),
    ),
    _agreement("spearman", "Spearman's correlation", _spearman, bounds=(-1.0, 1.0)),
    _error(
        "poisson_deviance",
        "Poisson deviance",
        _poisson_deviance,
        objective="poisson",
        refusal=not_below_zero,
        aliases=("neg_mean_poisson_deviance",),
    ),
)
