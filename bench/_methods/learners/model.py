"""The contract between a pipeline and a learner."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from bench._arrays import Array, Floats, Ints
from bench._methods.cache import Scope
from bench._methods.features import Features
from bench._methods.standalone import InputCoding, coded_target


class Model:
    """What a pipeline calls. Targets count from 0, and each of the `classes` has a training row."""

    def _fit(self, features: Features, target: Ints, classes: int) -> None:
        raise NotImplementedError

    def _calibrate(self, features: Features, target: Ints, classes: int) -> None:
        """Work that only probabilities need. It follows `_fit`, and is neither timed nor tuned."""

    def _probabilities(self, features: Features) -> Floats | None:
        raise NotImplementedError

    def _predict(self, features: Features) -> Ints:
        probabilities = self._probabilities(features)
        assert probabilities is not None
        return require_finite(probabilities).argmax(axis=1)  # type: ignore[no-any-return]

    def _decision_values(self, features: Features) -> Floats | None:
        """What AUC ranks by, where that is not the probabilities."""
        return None

    def _count_errors(
        self, train: Features, target: Ints, classes: int, test: Features, truth: Ints, shared: Scope
    ) -> int:
        """Wrong test rows after `_fit` and `_predict`. An override may take a short cut to the same count.

        `shared` belongs to these rows, these variables and this learner's fixed settings.
        """
        self._fit(train, target, classes)
        return int(np.count_nonzero(self._predict(test) != truth))


class Learner(Model, ClassifierMixin, BaseEstimator):
    """Gives a model scikit-learn's interface."""

    def fit(self, X: Any, y: Any) -> Self:
        self._check_parameters()
        self._coding, features = InputCoding.learn(self, X)
        self.classes_, target = coded_target(y, features)
        if len(self.classes_) < 2:
            raise ValueError("the training rows hold only one class")
        self._fit(features, target, len(self.classes_))
        self._calibrate(features, target, len(self.classes_))
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return np.asarray(self.classes_[self._predict(self._coding.apply(self, X))])

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(self._probabilities(self._coding.apply(self, X)))

    def _check_parameters(self) -> None:
        """Raise ValueError for a parameter that is out of range."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def require_finite(output: Floats) -> Floats:
    if not np.isfinite(output).all():
        raise ValueError("the learner's output is not finite")
    return output


def softmax(scores: Floats) -> Floats:
    """Rows by classes, from log scores. scipy's costs more in overhead than small fits do."""
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
