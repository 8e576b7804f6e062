"""The step `fil`."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bench._arrays import Array, Floats, Ints
from bench._methods.bounds import require_between
from bench._methods.features import Features
from bench._methods.kernels.growing import permutation_importance
from bench._methods.standalone import InputCoding, coded_target, integer_seed

TREES = 1000


def importances(features: Features, target: Ints, classes: int, seed: int) -> Floats:
    return permutation_importance(features, target, classes, seed, TREES)


def kept_count(percentage: float, variables: int) -> int:
    return max(1, round(percentage * variables))


def best_variables(importance: Floats, count: int) -> Ints:
    """In their own order. The earlier variable wins a tie."""
    return np.sort(np.argsort(-importance, kind="stable")[:count])


class ImportanceFilter(TransformerMixin, BaseEstimator):
    """Keep the best round(`percentage` * p) variables, in their order. A category counts once.

    `importances_` is a 1,000-tree forest's out-of-bag mean decrease in accuracy divided by its
    standard error, as R's randomForest reports it. `support_` marks the columns that are kept.
    """

    def __init__(self, percentage: float = 0.85, random_state: Any = None) -> None:
        self.percentage = percentage
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        require_between("percentage", self.percentage, 0, 1, above=True)
        self._coding, features = InputCoding.learn(self, X)
        classes, target = coded_target(y, features)
        measured = importances(features, target, len(classes), integer_seed(self.random_state))
        columns = self._coding.coding.variables
        self.importances_ = np.zeros(self.n_features_in_)
        self.importances_[columns] = measured
        self.support_ = np.zeros(self.n_features_in_, bool)
        self.support_[columns[best_variables(measured, kept_count(self.percentage, len(columns)))]] = True
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        self._coding.apply(self, X)
        return X.loc[:, self.support_] if hasattr(X, "loc") else np.asarray(X)[:, self.support_]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        if input_features is None:
            input_features = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        return np.asarray(input_features, object)[self.support_]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags
