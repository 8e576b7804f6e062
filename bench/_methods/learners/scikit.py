"""Any scikit-learn classifier as a pipeline's model."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import clone

from bench._arrays import Floats, Ints
from bench._methods.boosters import fitting_frame, is_from
from bench._methods.building import parts_of
from bench._methods.features import Features
from bench._methods.foreign import Context, adapt, seed_global_generators
from bench._methods.learners.classifier import Classifier
from bench._methods.learners.model import Model
from bench._task.base import require_finite

_CALIBRATION_FOLDS = 3


def as_model(estimator: Any, context: Context) -> Model:
    """Our own classes are models already. A subclass is not taken for one, as it may override `fit`."""
    if not (isinstance(estimator, Classifier) and type(estimator).__module__.startswith("bench.")):
        return ScikitModel(estimator, context)
    if getattr(estimator, "random_state", context.seed) is None:
        estimator.random_state = context.seed
    return estimator


class ScikitModel(Model):
    """Gives the estimator one-hot coded columns or a frame, and labels that count from 0."""

    def __init__(self, estimator: Any, context: Context) -> None:
        self._template = adapt(estimator, context)
        self._seed = context.seed
        self._calibrated: Any = None
        # The training frame without its rows: its columns and their levels.
        self._no_rows: Any = None

    def _fit(self, features: Features, target: Ints, classes: int, weights: Floats | None = None) -> None:
        seed_global_generators(self._seed)
        self._classes, self._estimator = classes, fresh_copy(self._template)
        if not isinstance(features, Features):
            self._no_rows = features.iloc[:0].copy()
        elif isinstance(self._estimator, Classifier):
            self._estimator._one_hot_levels = features.levels
        self._estimator.fit(self._input(features), target.copy())

    def _predict(self, features: Features) -> Ints:
        predicted = np.asarray(self._estimator.predict(self._input(features))).ravel()
        labels = predicted if predicted.dtype.kind in "iu" else require_finite(predicted.astype(np.float64))
        whole = labels.astype(np.int64)
        if (
            len(whole) != len(features)
            or whole.min() < 0
            or whole.max() >= self._classes
            or (whole != labels).any()
        ):
            raise ValueError("predict must return one of the training labels for each row")
        return whole

    def _finish(self, features: Features, target: Ints, classes: int) -> None:
        if not self._has_only_decision_values:
            return
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.frozen import FrozenEstimator

        if np.bincount(target).min() >= _CALIBRATION_FOLDS:
            calibrated = CalibratedClassifierCV(fresh_copy(self._template), cv=_CALIBRATION_FOLDS)
        else:
            # A class is too small to hold out, so the sigmoids see the training rows' own values.
            everything = np.arange(len(features))
            calibrated = CalibratedClassifierCV(
                FrozenEstimator(self._estimator), cv=[(everything, everything)], ensemble=True
            )
        self._calibrated = calibrated.fit(self._input(features), target)

    def _output(self, features: Features) -> Floats | None:
        source = self._estimator if self._calibrated is None else self._calibrated
        if not hasattr(source, "predict_proba"):
            return None
        probabilities = np.asarray(source.predict_proba(self._input(features)), np.float64)
        if probabilities.shape != (len(features), self._classes):
            raise ValueError("predict_proba must return a column for each class and a row for each row")
        return probabilities

    def _decision_values(self, features: Features) -> Floats | None:
        if not self._has_only_decision_values:
            return None
        values = np.asarray(self._estimator.decision_function(self._input(features)), np.float64)
        values = np.column_stack([-values, values]) if values.ndim == 1 else values
        return values if values.shape[1] == self._classes else None

    @property
    def _has_only_decision_values(self) -> bool:
        return hasattr(self._estimator, "decision_function") and not hasattr(self._estimator, "predict_proba")

    def _input(self, features: Any) -> Any:
        """Always a copy: an estimator may write into its input, and other jobs share these rows."""
        if isinstance(features, Features):
            return features.matrix()
        return fitting_frame(self._estimator, features.copy(), self._no_rows)


def fresh_copy(estimator: Any) -> Any:
    """scikit-learn's `clone` refuses CatBoost's classifier whenever a parameter is a list."""
    has_catboost = any(is_from(part, "catboost") for part in parts_of(estimator).values())
    return deepcopy(estimator) if has_catboost else clone(estimator)
