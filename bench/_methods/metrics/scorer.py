"""scikit-learn's scorers for classifiers, applied to predictions that are already made."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names

from bench._arrays import Floats, Ints
from bench._methods.metrics.base import Metric, Needs, Predictions

# By the start of a scorer's name: what it needs, and its bounds. The other scorers are not for classifiers.
_FAMILIES: dict[str, tuple[Needs, tuple[float, float]]] = {
    "f1": ("labels", (0.0, 1.0)),
    "jaccard": ("labels", (0.0, 1.0)),
    "precision": ("labels", (0.0, 1.0)),
    "recall": ("labels", (0.0, 1.0)),
    "positive_likelihood_ratio": ("labels", (0.0, math.inf)),
    "neg_negative_likelihood_ratio": ("labels", (-math.inf, 0.0)),
    "roc_auc": ("probabilities", (0.0, 1.0)),
    "top_k_accuracy": ("probabilities", (0.0, 1.0)),
    "d2_brier": ("probabilities", (-math.inf, 1.0)),
    "d2_log_loss": ("probabilities", (-math.inf, 1.0)),
}
_FOR_TWO_CLASSES = ("jaccard", "positive_likelihood_ratio", "neg_negative_likelihood_ratio")


class _Replay(ClassifierMixin, BaseEstimator):
    """A scorer wants a classifier to ask, and this one answers with the predictions."""

    def __init__(self, predicted: Ints, probabilities: Floats | None, classes: int) -> None:
        self.predicted, self.probabilities, self.classes = predicted, probabilities, classes
        self.classes_ = np.arange(classes)

    def predict(self, X: Any) -> Ints:
        return self.predicted

    def predict_proba(self, X: Any) -> Floats | None:
        return self.probabilities


def scorer_names() -> list[str]:
    names = [name for name in get_scorer_names() if name.startswith(tuple(_FAMILIES))]
    return [name for name in names if not name.endswith("_samples")]


def scorer_metric(name: str) -> Metric:
    needs, bounds = next(family for start, family in _FAMILIES.items() if name.startswith(start))
    is_for_two_classes = name in _FOR_TWO_CLASSES

    def call(predictions: Predictions) -> float | None:
        truth, predicted, positive = predictions.truth, predictions.predicted, predictions.classes.positive
        classes = len(predictions.classes.labels)
        if is_for_two_classes:
            truth, predicted, classes = (
                (truth == positive).astype(int),
                (predicted == positive).astype(int),
                2,
            )
        if needs == "probabilities" and not predictions.true_rows.all():
            return None
        with warnings.catch_warnings(action="ignore"):
            return float(
                get_scorer(name)(_Replay(predicted, predictions.probabilities, classes), truth, truth)
            )

    return Metric(
        id=name,
        name=name,
        label=name,
        needs=needs,
        higher_is_better=True,
        bounds=bounds,
        positive="required" if is_for_two_classes else "ignored",
        compute=call,
    )
