"""The baseline, which predicts one constant for every row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from bench._arrays import Array, Floats
from bench._methods.features import Features
from bench._methods.learners.base import Learner
from bench._methods.learners.model import Model
from bench._methods.third_party import Context
from bench._task.base import Objective
from bench._task.regression import Regression


class _Constant(Model):
    """Predicts the constant that minimises the objective, such as the median under the absolute error."""

    def __init__(self, objective: Objective) -> None:
        self._objective: Objective = objective

    def _fit(self, features: Features, target: Array, classes: int, weights: Floats | None = None) -> None:
        self._summary = Regression().summary(target, weights, self._objective)

    def _output(self, features: Features) -> Floats:
        placeholder = np.empty(len(features))
        baseline = Regression().baseline_predictions(self._summary, placeholder, None, None, self._objective)
        return baseline.y_pred[:, None]


class _Baseline(Learner):
    """scikit-learn's dummy estimator, but for a regressor without parameters, which follows the metric."""

    def model(self, parameters: Mapping[str, Any], context: Context) -> Model:
        if context.objective is None or parameters:
            return super().model(parameters, context)
        return _Constant(context.objective)


METHOD = _Baseline(
    id="sklearn.dummy.DummyClassifier",
    estimator="sklearn.dummy.DummyClassifier",
    # It reads no column, so a table that is too wide for one-hot coding should not be refused for its sake.
    input="frame",
    fit_seconds=lambda shape, parameters: 2e-3 + 1e-7 * shape.rows,
).with_regressor("sklearn.dummy.DummyRegressor")
