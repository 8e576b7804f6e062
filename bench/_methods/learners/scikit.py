"""Any scikit-learn classifier as a pipeline's model."""

from __future__ import annotations

import random
from typing import Any

import numpy as np
from sklearn.base import clone

from bench._arrays import Floats, Ints
from bench._methods.features import Features
from bench._methods.learners.model import Model, require_finite

_CALIBRATION_FOLDS = 3


class ScikitModel(Model):
    """Gives the estimator one-hot coded columns, and labels that count from 0."""

    def __init__(self, estimator: Any, seed: int) -> None:
        self._template = estimator
        self._seed = seed
        self._calibrated: Any = None
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.split("__")[-1] == "random_state" and value is None
        ]
        if unseeded:
            estimator.set_params(**dict.fromkeys(unseeded, seed))

    def _fit(self, features: Features, target: Ints, classes: int) -> None:
        # For estimators that draw from the global generators.
        np.random.seed(self._seed)
        random.seed(self._seed)
        self._classes = classes
        self._estimator = clone(self._template)
        self._estimator.fit(_matrix(features), target.copy())

    def _predict(self, features: Features) -> Ints:
        predicted = np.asarray(self._estimator.predict(_matrix(features))).ravel()
        labels = predicted if predicted.dtype.kind in "iu" else require_finite(predicted.astype(np.float64))
        whole = labels.astype(np.int64)
        if (
            len(whole) != features.rows
            or whole.min() < 0
            or whole.max() >= self._classes
            or (whole != labels).any()
        ):
            raise ValueError("predict must return one of the training labels for each row")
        return whole

    def _calibrate(self, features: Features, target: Ints, classes: int) -> None:
        if hasattr(self._estimator, "predict_proba") or not hasattr(self._estimator, "decision_function"):
            return
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.frozen import FrozenEstimator

        if np.bincount(target).min() >= _CALIBRATION_FOLDS:
            calibrated = CalibratedClassifierCV(clone(self._template), cv=_CALIBRATION_FOLDS)
        else:
            # A class is too small to hold out, so the sigmoids see the training rows' own values.
            everything = np.arange(features.rows)
            calibrated = CalibratedClassifierCV(
                FrozenEstimator(self._estimator), cv=[(everything, everything)], ensemble=True
            )
        self._calibrated = calibrated.fit(_matrix(features), target)

    def _probabilities(self, features: Features) -> Floats | None:
        source = self._estimator if self._calibrated is None else self._calibrated
        if not hasattr(source, "predict_proba"):
            return None
        probabilities = np.asarray(source.predict_proba(_matrix(features)), np.float64)
        if probabilities.shape != (features.rows, self._classes):
            raise ValueError("predict_proba must return a column for each class and a row for each row")
        return probabilities

    def _decision_values(self, features: Features) -> Floats | None:
        if self._calibrated is None:
            return None
        values = np.asarray(self._estimator.decision_function(_matrix(features)), np.float64)
        values = np.column_stack([-values, values]) if values.ndim == 1 else values
        return values if values.shape[1] == self._classes else None


def _matrix(features: Features) -> Floats:
    """Always a copy: an estimator may write into its input, and other jobs share these features."""
    return np.array(features.one_hot().T, order="C")
