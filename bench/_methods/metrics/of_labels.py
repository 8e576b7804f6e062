"""Metrics of the predicted classes."""

from __future__ import annotations

import math

import numpy as np

from bench._methods.metrics.base import builtin
from bench._task.base import Predictions


def _error(predictions: Predictions) -> float:
    if predictions.weights is not None:
        return predictions.mean(predictions.y_true != predictions.y_pred)
    # A search calls this for every trial, and a count is quicker than a mean.
    return int(np.count_nonzero(predictions.y_true != predictions.y_pred)) / len(predictions.y_true)


def _accuracy(predictions: Predictions) -> float:
    return float(predictions.correct_counts.sum() / predictions.true_counts.sum())


def _balanced_accuracy(predictions: Predictions) -> float:
    """Compute the mean recall of the classes that have a row."""
    present = predictions.true_counts > 0
    return float(np.mean(predictions.correct_counts[present] / predictions.true_counts[present]))


def _f1(predictions: Predictions) -> float:
    """Compute the macro F1 over the classes that have a row or were predicted."""
    totals = predictions.true_counts + predictions.predicted_counts
    return float(np.mean(2 * predictions.correct_counts[totals > 0] / totals[totals > 0]))


def _mcc(predictions: Predictions) -> float:
    """Compute the Matthews correlation coefficient, in Gorodkin's (2004) multiclass form."""
    rows = predictions.true_counts.sum()
    true, predicted = predictions.true_counts / rows, predictions.predicted_counts / rows
    if min(np.count_nonzero(true), np.count_nonzero(predicted)) == 1:
        return 0.0
    covariance = predictions.correct_counts.sum() / rows - true @ predicted
    return float(covariance / math.sqrt((1 - true @ true) * (1 - predicted @ predicted)))


def _positive_counts(predictions: Predictions) -> tuple[float, float, float]:
    """Count the actual positives, the predicted positives and the true positives."""
    counts = (predictions.true_counts, predictions.predicted_counts, predictions.correct_counts)
    true, predicted, correct = (float(by_class[predictions.task.positive]) for by_class in counts)
    return true, predicted, correct


def _precision(predictions: Predictions) -> float | None:
    true, predicted, correct = _positive_counts(predictions)
    return correct / (predicted or 1) if true else None


def _recall(predictions: Predictions) -> float | None:
    true, _, correct = _positive_counts(predictions)
    return correct / true if true else None


def _f1_positive(predictions: Predictions) -> float | None:
    true, predicted, correct = _positive_counts(predictions)
    return 2 * correct / (true + predicted) if true else None


ERROR = builtin("error", "error", _error, higher_is_better=False)
METRICS = (
    ERROR,
    builtin("accuracy", "accuracy", _accuracy, higher_is_better=True),
    builtin(
        "balanced_accuracy",
        "balanced accuracy",
        _balanced_accuracy,
        higher_is_better=True,
        uses_decision_rule=True,
    ),
    builtin("f1", "macro F1", _f1, higher_is_better=True, uses_decision_rule=True, aliases=("f1_macro",)),
    builtin(
        "mcc",
        "MCC",
        _mcc,
        higher_is_better=True,
        uses_decision_rule=True,
        bounds=(-1.0, 1.0),
        aliases=("matthews_corrcoef",),
    ),
    builtin("precision", "precision", _precision, higher_is_better=True, positive="required"),
    builtin("recall", "recall", _recall, higher_is_better=True, positive="required"),
    builtin(
        "f1_positive",
        "positive-class F1",
        _f1_positive,
        higher_is_better=True,
        uses_decision_rule=True,
        positive="required",
    ),
)
