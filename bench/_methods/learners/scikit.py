"""Any scikit-learn classifier or regressor as a pipeline's model."""

from __future__ import annotations

from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from bench._arrays import Array, Floats
from bench._limits import MAX_LEVELS
from bench._methods.boosters import compatible_frame, is_from
from bench._methods.building import nested_estimators
from bench._methods.features import Features
from bench._methods.learners.estimators import Estimator
from bench._methods.learners.model import Model, ScaledTarget, training_loss
from bench._methods.third_party import Context, adapt, in_class_order, seed_global_generators
from bench._task.base import require_finite

if TYPE_CHECKING:
    from bench._methods.learners.row_weights import Weighted

_CALIBRATION_FOLDS = 3


def as_model(estimator: Any, context: Context) -> Model:
    """Wrap an estimator as a model.

    Our own classes are models already. A user's subclass of one is wrapped, since it may override `fit`.
    """
    model: Model
    objective = context.objective
    if _is_ours(estimator) and isinstance(estimator, Estimator):
        model = estimator
        if getattr(estimator, "random_state", context.seed) is None:
            estimator.random_state = context.seed
    elif objective is None:
        return ScikitModel(estimator, context)
    else:
        if _is_ours(estimator) and estimator.loss == "squared":
            estimator.loss = training_loss(objective)
        elif _is_ours(estimator) and estimator.loss == "poisson":
            # The study's own choice, under which a standardised target would be negative.
            objective = "poisson"
        model = _ScikitRegressor(estimator, context)
    return ScaledTarget(model, objective) if objective and _is_ours(estimator) else model


class ScikitModel(Model):
    """Wraps a classifier, which gets one-hot coded columns or a frame, and classes numbered from 0."""

    _takes_sparse = False

    def __init__(self, estimator: Any, context: Context) -> None:
        self._template = adapt(estimator, context)
        self._seed = context.seed
        self._takes_sparse = takes_sparse(estimator)
        self._calibrated: Any = None
        # The training frame without its rows: its columns and their levels.
        self._no_rows: Any = None

    def _fit(self, features: Features, target: Array, classes: int, weights: Floats | None = None) -> None:
        seed_global_generators(self._seed)
        self._classes = classes
        self._estimator = fresh_copy(self._template)
        if not isinstance(features, Features):
            self._no_rows = features.iloc[:0].copy()
        elif isinstance(self._estimator, Estimator):
            self._estimator._one_hot_levels = features.levels
        self._weighing = {}
        if weights is not None and (routed := _weighted(self._estimator)):
            self._estimator, argument = routed
            # Our ranges are made for weights of mean 1. Third-party estimators get them as they are.
            self._weighing[argument] = weights / (weights.mean() if _is_ours(self._template) else 1)
        self._estimator.fit(self._input(features), target.copy(), **self._weighing)

    def _predict(self, features: Features) -> Array:
        predicted = np.asarray(self._estimator.predict(self._input(features))).ravel()
        labels = predicted if predicted.dtype.kind in "iu" else require_finite(predicted.astype(np.float64))
        integers = labels.astype(np.int64)
        if (
            len(integers) != len(features)
            or integers.min() < 0
            or integers.max() >= self._classes
            or (integers != labels).any()
        ):
            raise ValueError("predict must return one of the training labels for each row")
        return integers

    def _finish(self, features: Features, target: Array, classes: int) -> None:
        """Calibrate an estimator that has decision values but no probabilities, by Platt scaling."""
        fit_arguments, self._weighing = self._weighing, {}
        weights = next(iter(fit_arguments.values()), None)
        if not self._has_only_decision_values:
            return
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.frozen import FrozenEstimator

        if np.bincount(target).min() >= _CALIBRATION_FOLDS:
            unfitted = fresh_copy(self._template)
            routed = _weighted(unfitted) if fit_arguments else None
            calibrated = CalibratedClassifierCV(
                routed.estimator if routed else unfitted, cv=_CALIBRATION_FOLDS
            )
        else:
            # A class is too small to hold out, so the sigmoids see the training rows' own values.
            everything = np.arange(len(features))
            fit_arguments = {}
            calibrated = CalibratedClassifierCV(
                FrozenEstimator(self._estimator), cv=[(everything, everything)], ensemble=True
            )
        self._calibrated = calibrated.fit(
            self._input(features), target, **fit_arguments | {"sample_weight": weights}
        )

    def _output(self, features: Features) -> Floats | None:
        source = self._estimator if self._calibrated is None else self._calibrated
        if not hasattr(source, "predict_proba"):
            return None
        probabilities = np.asarray(source.predict_proba(self._input(features)), np.float64)
        if probabilities.shape != (len(features), self._classes):
            raise ValueError("predict_proba must return a column for each class and a row for each row")
        return in_class_order(probabilities, source)

    def _decision_values(self, features: Features) -> Floats | None:
        if not self._has_only_decision_values:
            return None
        values = np.asarray(self._estimator.decision_function(self._input(features)), np.float64)
        values = np.column_stack([-values, values]) if values.ndim == 1 else values
        return in_class_order(values, self._estimator) if values.shape[1] == self._classes else None

    @property
    def _has_only_decision_values(self) -> bool:
        has_values = self._classes > 0 and hasattr(self._estimator, "decision_function")
        return has_values and not hasattr(self._estimator, "predict_proba")

    def _input(self, features: Any) -> Any:
        """Return a copy of the rows, since an estimator may write into its input and jobs share them."""
        if not isinstance(features, Features):
            return compatible_frame(self._estimator, features.copy(), self._no_rows)
        is_wide = self._takes_sparse and features.levels.max() > MAX_LEVELS
        return features.sparse_matrix() if is_wide else features.matrix()


class _ScikitRegressor(ScikitModel):
    """Wraps a regressor."""

    def _predict(self, features: Features) -> Floats:
        predicted = np.asarray(self._estimator.predict(self._input(features)), np.float64).ravel()
        if len(predicted) != len(features):
            raise ValueError("predict must return one number for each row")
        return predicted

    def _output(self, features: Features) -> Floats:
        return self._predict(features)[:, None]


def weights_argument(estimator: Any) -> str | None:
    """Return the name of the argument of `fit` that takes sample weights, or None if there is none."""
    routed = _weighted(estimator)
    return routed and routed.argument


def _weighted(estimator: Any) -> Weighted | None:
    # Imported late, since it loads much of scikit-learn.
    from bench._methods.learners.row_weights import weighted

    return weighted(estimator)


def takes_sparse(estimator: Any) -> bool:
    """Return whether a plain estimator's tags say that it takes sparse input.

    Other libraries are not asked: a boosting library would read a sparse matrix's zeros as missing values.
    """
    is_plain = (
        hasattr(estimator, "predict")
        and type(estimator).__module__.startswith(("sklearn.", "bench."))
        and len(nested_estimators(estimator)) == 1
    )
    return is_plain and bool(estimator.__sklearn_tags__().input_tags.sparse)


def fresh_copy(estimator: Any) -> Any:
    """Return an unfitted copy. scikit-learn's `clone` refuses CatBoost whenever a parameter is a list."""
    has_catboost = any(is_from(part, "catboost") for part in nested_estimators(estimator).values())
    return deepcopy(estimator) if has_catboost else clone(estimator)


def _is_ours(estimator: Any) -> bool:
    return type(estimator).__module__.startswith("bench.")
