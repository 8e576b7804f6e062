"""Regression: the target is continuous."""

from __future__ import annotations

from dataclasses import dataclass
from typing import get_args

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._task.base import Loss, NamedObjective, Objective, Predictions, Task, require_finite

# An encoded target is rounded to 20 binary places, so that a change of unit leaves it exactly as it was.
_ROUNDING = 2.0**20
# A Poisson mean must be above 0. This is the minimum, as a share of the target's mean.
_MIN_MEAN = 1e-3
# To a median or a quantile it does not matter how far off a value is. So under such a loss, values count
# towards the target's scale up to this many times its middle 80%, and towards the fit up to this many scales.
USUAL_REACH, _MAX_SCALED = 30, 100


@dataclass(frozen=True)
class Regression(Task):
    """The task of predicting a number. A model sees the target as it is, unless it asks for `scaled`."""

    name = "regression"
    estimator_type = "regressor"
    default_metric = output_metric = "rmse"
    has_unit = True
    true_column = "true_values"
    predicted_column = output_column = "predicted_values"

    objective: Objective = "squared"
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def scaled(cls, target: Floats, weights: Floats | None, objective: Objective) -> Regression:
        """Return a task that standardises this target, or under the Poisson loss scales it to mean 1."""
        values = np.log1p(target) if objective == "log" else target
        if is_robust(objective):
            values = values.clip(*usual_range(values))
        mean = float(np.average(values, weights=weights))
        if objective == "poisson":
            return cls(objective=objective, scale=mean or 1.0)
        deviation = float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))
        return cls(objective=objective, centre=mean, scale=deviation or 1.0)

    def strata(self, target: Array) -> Ints:
        return np.zeros(len(target), np.int64)

    def coded(self, y_true: Array) -> Floats:
        values = np.log1p(y_true) if self.objective == "log" else y_true
        scaled = np.asarray(np.round((values - self.centre) / self.scale * _ROUNDING) / _ROUNDING)
        return scaled.clip(-_MAX_SCALED, _MAX_SCALED) if is_robust(self.objective) else scaled

    def decoded(self, predicted: Array) -> Floats:
        if self.objective == "poisson":
            predicted = np.maximum(predicted, _MIN_MEAN)
        values = require_finite(predicted * self.scale + self.centre)
        return np.expm1(values.clip(0, 700)) if self.objective == "log" else values

    def decoded_output(self, output: Floats) -> Floats:
        return self.decoded(output)

    def predictions(self, y_true: Array, output: Floats, weights: Floats | None = None) -> Predictions:
        return Predictions(self, y_true, output[:, 0], weights=weights)

    def to_record(self, predictions: Predictions) -> dict[str, Array | None]:
        return {self.true_column: predictions.y_true, self.predicted_column: predictions.y_pred}

    def summary(self, target: Array, weights: Floats | None, objective: Objective | None = None) -> Floats:
        """Return the best constant under each named objective; then, for a quantile, its level and value."""
        mean = np.average(target, weights=weights)
        best = {
            "squared": mean,
            "absolute": quantile(target, 0.5, weights),
            "relative": quantile(target, 0.5, relative_weights(target, weights)),
            "log": np.expm1(np.average(np.log1p(target.clip(0)), weights=weights)),
            "poisson": mean,
        }
        of_quantile = (
            [objective, quantile(target, objective, weights)] if isinstance(objective, float) else []
        )
        return np.array([*(best[name] for name in get_args(NamedObjective)), *of_quantile])

    def baseline_predictions(
        self, summary: Floats, y_true: Array, weights: Floats | None, loss: Loss | None, objective: Objective
    ) -> Predictions:
        if isinstance(objective, float):
            has_quantile = len(summary) > len(get_args(NamedObjective)) and np.isclose(summary[-2], objective)
            value = summary[-1] if has_quantile else np.nan
        else:
            value = summary[get_args(NamedObjective).index(objective)]
        return Predictions(self, y_true, np.full(len(y_true), value), weights=weights)

    def example_predictions(self) -> Predictions:
        return Predictions(self, *np.random.default_rng(0).uniform(1, 2, (2, 12)))


def is_robust(objective: Objective | None) -> bool:
    return objective in ("absolute", "relative") or isinstance(objective, float)


def usual_range(target: Floats, reach: float = USUAL_REACH) -> tuple[float, float]:
    """Return the limits beyond which a value is an outlier.

    There are none if the middle 80% are one value.
    """
    low, high = np.quantile(target, [0.1, 0.9])
    return (low - reach * (high - low), high + reach * (high - low)) if high > low else (-np.inf, np.inf)


def relative_weights(target: Floats, weights: Floats | None) -> Floats:
    """Return sample weights under which the absolute error is proportional to the relative error."""
    magnitudes = np.abs(target)
    # A metric that fits by these weights allows no zero in the target, but `summary` computes them for any
    # target.
    inverse = 1 / np.where(magnitudes > 0, magnitudes, magnitudes.max() or 1.0)
    return np.asarray(inverse if weights is None else inverse * weights)


def quantile(values: Floats, share: float, weights: Floats | None) -> float:
    """Return a weighted quantile, which is always one of the values."""
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def pinball_losses(residuals: Floats, level: float) -> Floats:
    return np.maximum(level * residuals, (level - 1) * residuals)
