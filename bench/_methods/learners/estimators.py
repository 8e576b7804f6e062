"""The bases of our own learners, which are models and scikit-learn estimators at once."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from bench._arrays import Array, Floats, Ints
from bench._methods.learners.model import Model, ScaledTarget
from bench._methods.standalone import InputCoding, coded_target
from bench._task.regression import Regression


class Estimator(Model, BaseEstimator):
    """A `Model` that is also a scikit-learn estimator."""

    # Set when a subclass is handed one-hot columns, so that `fit` can tell the categories again.
    _one_hot_levels: Ints | None = None
    # Whether `_fit` uses sample weights.
    _takes_weights = False

    def _check_parameters(self) -> None:
        """Raise ValueError for a parameter that is out of range."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Classifier(ClassifierMixin, Estimator):
    """The base of our classifiers: scikit-learn's interface on top of the hooks of `Model`."""

    def fit(self, X: Any, y: Any) -> Self:
        self._check_parameters()
        self._coding, features = InputCoding.learn(self, X, self._one_hot_levels)
        self.classes_, target = coded_target(y, features)
        if len(self.classes_) < 2:
            raise ValueError("the training rows hold only one class")
        self._fit(features, target, len(self.classes_))
        self._finish(features, target, len(self.classes_))
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return np.asarray(self.classes_[self._predict(self._coding.apply(self, X))])

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(self._output(self._coding.apply(self, X)))


class Regressor(RegressorMixin, Estimator):
    """The base of our regressors, whose `_fit` gets a scaled target.

    A job calls the hooks directly. `fit` serves where the regressor is nested in another estimator.
    """

    _takes_weights = True

    def fit(self, X: Any, y: Any) -> Self:
        self._check_parameters()
        self._coding, features = InputCoding.learn(self, X, self._one_hot_levels)
        scaled = ScaledTarget(self, "squared")
        scaled._fit(features, column_or_1d(y, dtype=np.float64), 0)
        self.scaling_: Regression = scaled.scaling
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.scaling_.decoded(self._predict(self._coding.apply(self, X)))
