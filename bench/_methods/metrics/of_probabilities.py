"""Metrics of predicted probabilities, and of the ranking that they give."""

from __future__ import annotations

import math

import numpy as np

from bench._arrays import Bools, Floats
from bench._methods.metrics.base import builtin
from bench._task.base import Predictions

LOWEST_PROBABILITY = 1e-15


def _weight_below(values: Floats, weights: Floats | None, limits: Floats, *, or_tied: bool = False) -> Floats:
    """Return for each limit the total weight of the values below it."""
    order = np.argsort(values)
    positions = np.searchsorted(values[order], limits, "right" if or_tied else "left")
    return np.asarray(positions if weights is None else np.append(0.0, weights[order].cumsum())[positions])


def _select(values: Floats, weights: Floats | None, rows: Bools) -> tuple[Floats, Floats | None]:
    return values[rows], None if weights is None else weights[rows]


def _binary_auc(values: Floats, is_positive: Bools, weights: Floats | None) -> float:
    """Compute the probability that a positive row ranks above a negative one. A tie counts half."""
    negatives, negative_weights = _select(values, weights, ~is_positive)
    positives, positive_weights = _select(values, weights, is_positive)
    below = _weight_below(negatives, negative_weights, positives)
    below_or_tied = _weight_below(negatives, negative_weights, positives, or_tied=True)
    total = len(negatives) if negative_weights is None else negative_weights.sum()
    return float(np.average(below + below_or_tied, weights=positive_weights) / (2 * total))


def _auc(predictions: Predictions) -> float | None:
    """Compute the one-against-rest ROC AUC, averaged over the classes."""
    if predictions.ranking is None or not predictions.true_counts.all():
        return None
    by_class = [
        _binary_auc(values, predictions.y_true == label, predictions.weights)
        for label, values in enumerate(predictions.ranking.T)
    ]
    return float(np.mean(by_class))


def _average_precision(values: Floats, is_positive: Bools, weights: Floats | None) -> float:
    """Average, over the positive rows, the precision among all rows that rank at least as high."""
    positives, positive_weights = _select(-values, weights, is_positive)
    flagged = _weight_below(-values, weights, positives, or_tied=True)
    true_positives = _weight_below(positives, positive_weights, positives, or_tied=True)
    return float(np.average(true_positives / np.where(flagged > 0, flagged, 1), weights=positive_weights))


def _pr_auc(predictions: Predictions) -> float | None:
    """Compute the positive class's average precision, or without one the mean over the classes."""
    ranking = predictions.ranking
    positive = predictions.task.positive
    labels = list(range(len(predictions.task.labels))) if positive is None else [positive]
    if ranking is None or not predictions.true_counts[labels].all():
        return None
    by_class = [
        _average_precision(ranking[:, label], predictions.y_true == label, predictions.weights)
        for label in labels
    ]
    return float(np.mean(by_class))


def _cross_entropy(predictions: Predictions) -> float:
    assert predictions.probabilities is not None
    of_true_class = predictions.probabilities[np.arange(len(predictions.y_true)), predictions.y_true]
    return abs(predictions.mean(np.log(np.clip(of_true_class, LOWEST_PROBABILITY, 1))))


def _brier(predictions: Predictions) -> float:
    """Compute the Brier score: squared errors summed over the classes, and halved for two classes."""
    assert predictions.probabilities is not None
    classes = len(predictions.task.labels)
    errors = predictions.probabilities - (predictions.y_true[:, None] == np.arange(classes))
    return predictions.mean(np.square(errors).sum(axis=1)) / (2 if classes == 2 else 1)


METRICS = (
    builtin("auc", "AUC", _auc, needs="ranking", higher_is_better=True, aliases=("roc_auc", "roc_auc_ovr")),
    builtin(
        "pr_auc",
        "PR AUC",
        _pr_auc,
        needs="ranking",
        higher_is_better=True,
        positive="optional",
        aliases=("average_precision",),
    ),
    builtin(
        "cross_entropy",
        "log loss",
        _cross_entropy,
        needs="probabilities",
        higher_is_better=False,
        # The clip is no measure of how far scores spread, which is what the statistics read from the bounds.
        bounds=(0.0, math.inf),
        aliases=("log_loss", "neg_log_loss"),
    ),
    builtin(
        "brier",
        "Brier score",
        _brier,
        needs="probabilities",
        higher_is_better=False,
        bounds=(0.0, 2.0),
        aliases=("neg_brier_score",),
    ),
)
