"""scikit-learn's scorers, applied to predictions that are already made."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer, get_scorer_names

from bench._arrays import Array, Floats
from bench._methods.metrics.base import Metric
from bench._methods.metrics.of_numbers import not_below_zero
from bench._task.base import Predictions
from bench._task.classification import Classification

_UP_TO_ONE, _UP_TO_ZERO = (-math.inf, 1.0), (-math.inf, 0.0)
_ERROR = {"task": "regression", "bounds": _UP_TO_ZERO, "has_unit": True}
# By the start of a scorer's name: how it departs from a Metric's defaults. All other scorers are for
# clustering.
_FAMILIES: dict[str, dict[str, Any]] = {
    "f1": {"uses_decision_rule": True},
    "jaccard": {"uses_decision_rule": True},
    "precision": {},
    "recall_macro": {"uses_decision_rule": True},
    "recall": {},
    "positive_likelihood_ratio": {"bounds": (0.0, math.inf)},
    "neg_negative_likelihood_ratio": {"bounds": _UP_TO_ZERO},
    "roc_auc": {"needs": "probabilities"},
    "top_k_accuracy": {"needs": "probabilities"},
    "d2_brier": {"needs": "probabilities", "bounds": _UP_TO_ONE},
    "d2_log_loss": {"needs": "probabilities", "bounds": _UP_TO_ONE},
    "d2_absolute_error": {"task": "regression", "bounds": _UP_TO_ONE, "objective": "absolute"},
    "explained_variance": {"task": "regression", "bounds": _UP_TO_ONE},
    "neg_max_error": _ERROR,
    "neg_mean_squared_error": _ERROR,
    "neg_median_absolute_error": _ERROR | {"objective": "absolute"},
    "neg_mean_squared_log_error": _ERROR | {"objective": "log", "target_problem": not_below_zero},
    "neg_mean_gamma_deviance": _ERROR
    | {
        "objective": "poisson",
        "target_problem": lambda minimum, _: "needs a target above 0" if minimum <= 0 else None,
    },
}
_FOR_TWO_CLASSES = ("jaccard", "positive_likelihood_ratio", "neg_negative_likelihood_ratio")


class _Replay(BaseEstimator):
    """An estimator that returns stored predictions, since a scorer needs an estimator to call."""

    def __init__(self, predictions: Predictions) -> None:
        self.predictions = predictions
        self.classes_ = np.arange(len(predictions.task.labels))

    def predict(self, X: Any) -> Array:
        return self.predictions.y_pred

    def predict_proba(self, X: Any) -> Floats | None:
        return self.predictions.probabilities

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = self.predictions.task.estimator_type
        return tags


def scorer_names() -> list[str]:
    """List the scikit-learn scorers that can serve as metrics."""
    names = [name for name in get_scorer_names() if name.startswith(tuple(_FAMILIES))]
    return [name for name in names if not name.endswith("_samples")]


def scorer_metric(name: str) -> Metric:
    """Wrap a scikit-learn scorer as a metric."""
    traits = next(family for start, family in _FAMILIES.items() if name.startswith(start))
    is_for_two_classes = name in _FOR_TWO_CLASSES

    def call(predictions: Predictions) -> float | None:
        if is_for_two_classes:
            predictions = _positive_against_rest(predictions)
        if traits.get("needs") == "probabilities" and not predictions.true_counts.all():
            return None
        y_true = predictions.y_true
        # The largest error is the same whatever the weights.
        is_weighted = predictions.weights is not None and name != "neg_max_error"
        weights = {"sample_weight": predictions.weights} if is_weighted else {}
        with warnings.catch_warnings(action="ignore"):
            return float(get_scorer(name)(_Replay(predictions), y_true, y_true, **weights))

    return Metric(
        id=name,
        name=name,
        label=name,
        higher_is_better=True,
        positive="required" if is_for_two_classes else "ignored",
        compute=call,
        **traits,
    )


def _positive_against_rest(predictions: Predictions) -> Predictions:
    """Recode the classes as 1 for the positive one and 0 for any other."""
    y_true = (predictions.y_true == predictions.task.positive).astype(np.int64)
    y_pred = (predictions.y_pred == predictions.task.positive).astype(np.int64)
    return Predictions(Classification(("no", "yes")), y_true, y_pred, weights=predictions.weights)
