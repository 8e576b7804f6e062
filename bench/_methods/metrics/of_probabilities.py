"""Metrics of the classes' probabilities, and of the order in which they put the rows."""

from __future__ import annotations

import math

import numpy as np

from bench._arrays import Bools, Floats
from bench._methods.metrics.base import builtin
from bench._task.base import Predictions

LOWEST_PROBABILITY = 1e-15


def _rows_below(values: Floats, weights: Floats | None, limits: Floats, *, or_tied: bool = False) -> Floats:
    """For each limit, the weight of the values below it."""
    order = np.argsort(values)
    places = np.searchsorted(values[order], limits, "right" if or_tied else "left")
    return np.asarray(places if weights is None else np.append(0.0, weights[order].cumsum())[places])


def _split(values: Floats, weights: Floats | None, rows: Bools) -> tuple[Floats, Floats | None]:
    return values[rows], None if weights is None else weights[rows]


def _area(values: Floats, is_positive: Bools, weights: Floats | None) -> float:
    """The chance that a positive row ranks above a negative one. A tie counts half."""
    negatives, (positives, own) = _split(values, weights, ~is_positive), _split(values, weights, is_positive)
    twice_below = _rows_below(*negatives, positives) + _rows_below(*negatives, positives, or_tied=True)
    total = len(negatives[0]) if negatives[1] is None else negatives[1].sum()
    return float(np.average(twice_below, weights=own) / (2 * total))


def _auc(predictions: Predictions) -> float | None:
    """Each class against the rest, averaged over the classes."""
    if predictions.ranking is None or not predictions.true_counts.all():
        return None
    y_true, columns = predictions.y_true, enumerate(predictions.ranking.T)
    return float(np.mean([_area(values, y_true == label, predictions.weights) for label, values in columns]))


def _average_precision(values: Floats, is_positive: Bools, weights: Floats | None) -> float:
    """The mean over the positive rows of the precision among all rows that rank at least as high."""
    positives, own = _split(-values, weights, is_positive)
    flagged = _rows_below(-values, weights, positives, or_tied=True)
    found = _rows_below(positives, own, positives, or_tied=True)
    return float(np.average(found / np.where(flagged > 0, flagged, 1), weights=own))


def _pr_auc(predictions: Predictions) -> float | None:
    """For the positive class. Without one, the mean over the classes."""
    ranking, positive, y_true = predictions.ranking, predictions.task.positive, predictions.y_true
    labels = list(range(len(predictions.task.labels))) if positive is None else [positive]
    if ranking is None or not predictions.true_counts[labels].all():
        return None
    return float(
        np.mean(
            [_average_precision(ranking[:, each], y_true == each, predictions.weights) for each in labels]
        )
    )


def _cross_entropy(predictions: Predictions) -> float:
    assert predictions.probabilities is not None
    of_truth = predictions.probabilities[np.arange(len(predictions.y_true)), predictions.y_true]
    return abs(predictions.mean(np.log(np.clip(of_truth, LOWEST_PROBABILITY, 1))))


def _brier(predictions: Predictions) -> float:
    """Squared errors of the probabilities, summed over the classes and halved for two."""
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
