"""The step `fil`: feature selection by a random forest's permutation importance."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bench._arrays import Array, Floats, Ints
from bench._methods.base import Shape
from bench._methods.bounds import require_between
from bench._methods.encoder import Encoder, Frame
from bench._methods.features import Features, small_example
from bench._methods.kernels.growing import permutation_importance
from bench._methods.ranges import Range
from bench._methods.standalone import InputCoding, coded_target, integer_seed
from bench._methods.steps.base import Rows, Step, StepResult
from bench._methods.third_party import Context

TREES = 1000
# A tree with its permuted out-of-bag rows costs this many plain trees.
_PERMUTING_FACTOR = 1.7


def importances(features: Features, target: Ints, classes: int, seed: int) -> Floats:
    return permutation_importance(features, target, classes, seed, TREES)


def kept_count(percentage: float, variables: int) -> int:
    return max(1, round(percentage * variables))


def best_variables(importance: Floats, count: int) -> Ints:
    """Return the indices of the most important variables, in column order. The earlier one wins a tie."""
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
        columns = self._coding.encoder.variables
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


@dataclass(frozen=True)
class _Selection:
    """The transformation that keeps these variables."""

    variables: Ints

    def apply(self, features: Features) -> Features:
        return features.take_variables(self.variables)

    def apply_to_frame(self, frame: Frame, encoder: Encoder) -> Frame:
        return frame.iloc[:, encoder.variables[self.variables]]


class _Filter(Step):
    """The step. One forest's importances serve every `percentage`."""

    def learn(self, rows: Rows, parameters: Mapping[str, Any], context: Context) -> StepResult:
        features = rows.data
        count = kept_count(parameters["percentage"], features.variables)
        if count == features.variables:
            return StepResult(rows)
        importance = rows.shared.get(
            "importance", lambda: importances(features, rows.target, len(context.trained), context.seed)
        )
        selection = _Selection(best_variables(importance, count))
        return StepResult(
            Rows(selection.apply(features), rows.target, rows.shared.within(self.id, count)), selection
        )

    def check(self, parameters: Mapping[str, Any]) -> None:
        require_between("percentage", parameters["percentage"], 0.001, 1)

    def seconds(self, shape: Shape) -> float:
        return TREES * shape.tree_seconds * _PERMUTING_FACTOR

    def outcomes(self, shape: Shape, tuned: Collection[str]) -> float:
        return 1 + 0.3 * shape.variables if tuned else 1


METHOD = _Filter(
    id="fil",
    needs_classes=True,
    revision=1,
    libraries=("numba",),
    estimator="bench.steps.ImportanceFilter",
    ranges={"percentage": Range(low=0.7, high=1.0)},
    natural_limits={"percentage": (1.0,)},
    learns_once=True,
    warm_up=lambda: importances(*small_example(), 2, 0),
)
