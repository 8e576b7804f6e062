"""The elastic net (Zou and Hastie 2005): linear models on standardised columns, with L1 and L2 penalties."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from bench._arrays import Array, Floats
from bench._methods.bounds import require_between
from bench._methods.learners.base import Learner
from bench._methods.learners.model import softmax
from bench._methods.ranges import Range
from bench._methods.tuners.compass import quick_tuning

# Maps scores (outputs by rows) to each row's loss and to its gradient.
_Loss = Callable[[Floats], tuple[Floats, Floats]]
# The absolute error is smoothed within this distance of 0 (pseudo-Huber), so that it is differentiable.
_SMOOTHING = 0.02


class _ElasticNet(BaseEstimator):
    """The solver that the classifier and the regressor share.

    A coefficient is written as the difference of two non-negative ones. That makes the L1 penalty smooth, so
    L-BFGS-B can minimise it, and its bounds give exact zeros.
    """

    def _solve(self, X: Any, outputs: int, weights: Floats, loss: _Loss, scaled_by: Floats | None) -> None:
        """Fit `coef_` and `intercept_`. `weights` weigh the loss, and `scaled_by` the standardisation."""
        # Centring would fill a sparse matrix, so there the means are taken off the scores.
        self.scaler_ = StandardScaler(with_mean=not issparse(X)).fit(X, sample_weight=scaled_by)
        scaled = self.scaler_.transform(X)
        columns = X.shape[1]
        means = self.scaler_.mean_ / self.scaler_.scale_ if issparse(X) else np.zeros(columns)
        size = outputs * columns
        shares = weights / weights.sum()
        strength = 1 / (self.C * weights.sum())
        lasso, ridge = strength * self.l1_ratio, strength * (1 - self.l1_ratio)

        def unpacked(packed: Floats) -> tuple[Floats, Floats]:
            coefficients = (packed[:size] - packed[size : 2 * size]).reshape(outputs, columns)
            return coefficients, packed[2 * size :] - coefficients @ means

        def loss_and_gradient(packed: Floats) -> tuple[float, Floats]:
            coefficients, intercepts = unpacked(packed)
            losses, residuals = loss(coefficients @ scaled.T + intercepts[:, None])
            residuals = residuals * shares
            totals = residuals.sum(axis=1)
            gradient = (residuals @ scaled + ridge * coefficients - np.outer(totals, means)).ravel()
            penalty = lasso * packed[: 2 * size].sum() + ridge / 2 * np.sum(coefficients**2)
            return shares @ losses + penalty, np.concatenate([lasso + gradient, lasso - gradient, totals])

        lower_bounds = np.concatenate([np.zeros(2 * size), np.full(outputs, -np.inf)])
        solution = minimize(
            loss_and_gradient,
            np.zeros(len(lower_bounds)),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(lower_bounds, np.inf),
            options={"maxiter": self.max_iter, "gtol": self.tol, "ftol": 1e-12},
        )
        self.n_iter_ = solution.nit
        if solution.nit >= self.max_iter:
            warnings.warn(
                f"no convergence in max_iter={self.max_iter} steps", ConvergenceWarning, stacklevel=3
            )
        self.coef_, self.intercept_ = unpacked(solution.x)

    def _scores(self, X: Any) -> Floats:
        """Compute the linear predictor, as rows by outputs."""
        check_is_fitted(self)
        accept_sparse = False if self.scaler_.with_mean else "csr"
        X = validate_data(self, X, dtype=np.float64, reset=False, accept_sparse=accept_sparse)
        # The scaler would check the rows once more, which takes longer than all else for one row.
        scaler = self.scaler_
        scaled = (X - scaler.mean_) / scaler.scale_ if scaler.with_mean else scaler.transform(X)
        return np.asarray(scaled @ self.coef_.T + self.intercept_)

    def _check_parameters(self) -> None:
        require_between("C", self.C, 0, above=True)
        require_between("tol", self.tol, 0, above=True)
        require_between("l1_ratio", self.l1_ratio, 0, 1)
        require_between("max_iter", self.max_iter, 1, integer=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class ElasticNetLogistic(ClassifierMixin, _ElasticNet):
    """The model of StandardScaler and LogisticRegression(C, l1_ratio), without the slow solver SAGA."""

    def __init__(
        self,
        C: float = 1.0,
        l1_ratio: float = 0.5,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_parameters()
        X, y = validate_data(self, X, y, dtype=np.float64, accept_sparse="csr")
        check_classification_targets(y)
        self.classes_, target = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("the training rows hold only one class")
        classes = len(self.classes_)
        all_rows = np.arange(len(target))
        # Of two classes, the first keeps a score of 0.
        outputs = 1 if classes == 2 else classes

        def log_loss(output_scores: Floats) -> tuple[Floats, Floats]:
            scores = np.zeros((classes, len(target)))
            scores[-outputs:] = output_scores
            scores -= scores.max(axis=0)
            odds = np.exp(scores)
            totals = odds.sum(axis=0)
            residuals = odds / totals
            residuals[target, all_rows] -= 1
            return np.log(totals) - scores[target, all_rows], residuals[-outputs:]

        weights = compute_sample_weight(self.class_weight, y) * _check_sample_weight(sample_weight, X)
        self._solve(X, outputs, weights, log_loss, sample_weight)
        return self

    def predict_proba(self, X: Any) -> Floats:
        scores = self._scores(X)
        return softmax(np.column_stack([np.zeros(len(scores)), scores]) if len(self.coef_) == 1 else scores)

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not (self.class_weight in (None, "balanced") or isinstance(self.class_weight, dict)):
            raise ValueError(f"class_weight must be balanced or a mapping, but is {self.class_weight!r}")


class ElasticNetRegressor(RegressorMixin, _ElasticNet):
    """Linear regression. `loss` is squared, absolute, poisson (with a log link), or a quantile."""

    def __init__(
        self,
        C: float = 1.0,
        l1_ratio: float = 0.5,
        loss: str | float = "squared",
        tol: float = 1e-5,
        max_iter: int = 1000,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.loss = loss
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._check_parameters()
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, accept_sparse="csr")

        def loss(scores: Floats) -> tuple[Floats, Floats]:
            if self.loss == "poisson":
                means = np.exp(scores.clip(max=30))
                return (means - y * scores)[0], means - y
            errors = scores - y
            if self.loss == "squared":
                return errors[0] ** 2 / 2, errors
            lengths = np.hypot(errors, _SMOOTHING)
            if isinstance(self.loss, float):
                tilt = 1 - 2 * self.loss
                return (lengths + tilt * errors)[0], errors / lengths + tilt
            return lengths[0], errors / lengths

        self._solve(X, 1, _check_sample_weight(sample_weight, X), loss, sample_weight)
        return self

    def predict(self, X: Any) -> Floats:
        scores = self._scores(X)[:, 0]
        return np.exp(scores.clip(max=30)) if self.loss == "poisson" else scores

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if isinstance(self.loss, float):
            require_between("loss", self.loss, 0, 1, above=True)
        elif self.loss not in ("squared", "absolute", "poisson"):
            raise ValueError(f"loss must be squared, absolute, poisson or a quantile, but is {self.loss!r}")


METHOD = Learner(
    id="bench.presets.elastic_net",
    revision=1,
    estimator=f"{__name__}.ElasticNetLogistic",
    space={"C": Range(low=1e-3, high=1e3, log=True), "l1_ratio": Range(low=0.0, high=1.0)},
    natural_limits={"l1_ratio": (0.0, 1.0)},
    initial_values={"C": 0.3, "l1_ratio": 0.5},
    tuning=quick_tuning(6),
    fit_seconds=lambda shape, parameters: 8e-3 + 1e-7 * shape.rows * (shape.width + 20) * shape.outputs**0.5,
).with_regressor(f"{__name__}.ElasticNetRegressor")
