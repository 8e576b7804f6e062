"""Logistic regression on scaled columns, with the lasso's and the ridge's penalties mixed."""

from __future__ import annotations

import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.optimize import Bounds, minimize
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bench._arrays import Array, Floats, Ints
from bench._methods.learners.base import Learner
from bench._methods.learners.model import softmax
from bench._methods.ranges import Range
from bench._methods.tuners.compass import quick_tuning


class ElasticNetLogistic(ClassifierMixin, BaseEstimator):
    """The model of StandardScaler and LogisticRegression(C, l1_ratio), without their slow solver, SAGA.

    A coefficient is written as the difference of two that cannot be negative. That makes the lasso's
    penalty smooth, so L-BFGS-B can minimise it, and its bounds give exact zeros.
    """

    def __init__(
        self,
        C: float = 1.0,
        l1_ratio: float = 0.5,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
    ) -> None:
        self.C, self.l1_ratio, self.class_weight = C, l1_ratio, class_weight
        self.tol, self.max_iter = tol, max_iter

    def fit(self, X: Any, y: Any) -> Self:
        self._check_parameters()
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, target = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("the training rows hold only one class")
        self.scaler_ = StandardScaler().fit(X)
        weights = compute_sample_weight(self.class_weight, y)
        self.coef_, self.intercept_ = self._solve(self.scaler_.transform(X), target, weights)
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        scaled = self.scaler_.transform(validate_data(self, X, dtype=np.float64, reset=False))
        scores = scaled @ self.coef_.T + self.intercept_
        return softmax(np.column_stack([np.zeros(len(scores)), scores]) if len(self.coef_) == 1 else scores)

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _solve(self, scaled: Floats, target: Ints, weights: Floats) -> tuple[Floats, Floats]:
        classes, (rows, columns) = len(self.classes_), scaled.shape
        # Of two classes, the first keeps a score of 0.
        outputs = 1 if classes == 2 else classes
        size, everyone = outputs * columns, np.arange(rows)
        shares, strength = weights / weights.sum(), 1 / (self.C * weights.sum())
        lasso, ridge = strength * self.l1_ratio, strength * (1 - self.l1_ratio)

        def unpacked(packed: Floats) -> tuple[Floats, Floats]:
            return (packed[:size] - packed[size : 2 * size]).reshape(outputs, columns), packed[2 * size :]

        def loss_and_gradient(packed: Floats) -> tuple[float, Floats]:
            coefficients, intercepts = unpacked(packed)
            scores = np.zeros((classes, rows))
            scores[-outputs:] = coefficients @ scaled.T + intercepts[:, None]
            scores -= scores.max(axis=0)
            odds = np.exp(scores)
            totals = odds.sum(axis=0)
            loss = shares @ (np.log(totals) - scores[target, everyone])
            residuals = odds / totals
            residuals[target, everyone] -= 1
            residuals = residuals[-outputs:] * shares
            slopes = (residuals @ scaled + ridge * coefficients).ravel()
            penalty = lasso * packed[: 2 * size].sum() + ridge / 2 * np.sum(coefficients**2)
            return loss + penalty, np.concatenate([lasso + slopes, lasso - slopes, residuals.sum(axis=1)])

        lowest = np.concatenate([np.zeros(2 * size), np.full(outputs, -np.inf)])
        found = minimize(
            loss_and_gradient,
            np.zeros(len(lowest)),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(lowest, np.inf),
            options={"maxiter": self.max_iter, "gtol": self.tol, "ftol": 1e-12},
        )
        self.n_iter_ = found.nit
        if found.nit >= self.max_iter:
            warnings.warn(
                f"no convergence in max_iter={self.max_iter} steps", ConvergenceWarning, stacklevel=3
            )
        return unpacked(found.x)

    def _check_parameters(self) -> None:
        for name, value in (("C", self.C), ("tol", self.tol)):
            if not (isinstance(value, Real) and float(value) > 0):
                raise ValueError(f"{name} must be a number above 0, but is {value!r}")
        if not (isinstance(self.l1_ratio, Real) and 0 <= float(self.l1_ratio) <= 1):
            raise ValueError(f"l1_ratio must be a number from 0 to 1, but is {self.l1_ratio!r}")
        if not (isinstance(self.max_iter, Integral) and int(self.max_iter) > 0):
            raise ValueError(f"max_iter must be a whole number above 0, but is {self.max_iter!r}")
        if not (self.class_weight in (None, "balanced") or isinstance(self.class_weight, dict)):
            raise ValueError(f"class_weight must be balanced or a mapping, but is {self.class_weight!r}")


METHOD = Learner(
    id="bench.presets.elastic_net",
    revision=1,
    estimator=f"{__name__}.ElasticNetLogistic",
    space={"C": Range(low=1e-3, high=1e3, log=True), "l1_ratio": Range(low=0.0, high=1.0)},
    natural_limits={"l1_ratio": (0.0, 1.0)},
    first_point={"C": 0.3, "l1_ratio": 0.5},
    tuning=quick_tuning(6),
    fit_seconds=lambda shape, parameters: 8e-3 + 1e-7 * shape.rows * (shape.width + 20) * shape.outputs**0.5,
)
