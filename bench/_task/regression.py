"""Regression: the target is continuous."""

from __future__ import annotations

from dataclasses import dataclass
from typing import get_args

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._task.base import Loss, Objective, Predictions, Task, require_finite

# An encoded target is rounded to 20 binary places, so that a change of unit leaves it exactly as it was.
_ROUNDING = 2.0**20
# A Poisson mean must be above 0. This is the minimum, as a share of the target's mean.
_MIN_MEAN = 1e-3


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
        mean = float(np.average(values, weights=weights))
        if objective == "poisson":
            return cls(objective=objective, scale=mean or 1.0)
        deviation = float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))
        return cls(objective=objective, centre=mean, scale=deviation or 1.0)

    def strata(self, target: Array) -> Ints:
        return np.zeros(len(target), np.int64)

    def coded(self, y_true: Array) -> Floats:
        values = np.log1p(y_true) if self.objective == "log" else y_true
        return np.asarray(np.round((values - self.centre) / self.scale * _ROUNDING) / _ROUNDING)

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

    def summary(self, target: Array, weights: Floats | None) -> Floats:
        """Return the best constant prediction under each objective."""
        mean = np.average(target, weights=weights)
        best = {
            "squared": mean,
            "absolute": quantile(target, 0.5, weights),
            "relative": quantile(target, 0.5, relative_weights(target, weights)),
            "log": np.expm1(np.average(np.log1p(target.clip(0)), weights=weights)),
            "poisson": mean,
        }
        return np.array([best[objective] for objective in get_args(Objective)])

    def baseline_predictions(
        self, summary: Floats, y_true: Array, weights: Floats | None, loss: Loss | None, objective: Objective
    ) -> Predictions:
        value = summary[get_args(Objective).index(objective)]
        return Predictions(self, y_true, np.full(len(y_true), value), weights=weights)

    def example_predictions(self) -> Predictions:
        return Predictions(self, *np.random.default_rng(0).uniform(1, 2, (2, 12)))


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
