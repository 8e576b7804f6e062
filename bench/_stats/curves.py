"""ROC, precision-recall and calibration curves, from each row's class, probability and weight."""

from __future__ import annotations

import numpy as np

from bench._arrays import Bools, Floats

_MAX_POINTS = 80
_CALIBRATION_BINS = 10


def roc(is_positive: Bools, probability: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the false and the true positive rate, from the highest threshold to the lowest."""
    true_positives, false_positives = _counts_by_threshold(is_positive, probability, weights)
    false_positive_rate = np.append(0, false_positives / false_positives[-1])
    true_positive_rate = np.append(0, true_positives / true_positives[-1])
    return _downsampled(false_positive_rate, true_positive_rate)


def precision_recall(is_positive: Bools, probability: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return recall and precision. Each precision holds from the recall before it up to its own."""
    true_positives, false_positives = _counts_by_threshold(is_positive, probability, weights)
    recall = true_positives / true_positives[-1]
    precision = true_positives / (true_positives + false_positives)
    return _downsampled(np.append(0, recall), np.append(precision[0], precision))


def calibration(is_positive: Bools, probability: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the mean predicted probability and the fraction of positives, in quantile bins."""
    edges = np.quantile(probability, np.linspace(0, 1, _CALIBRATION_BINS + 1)[1:-1])
    bins = np.searchsorted(edges, probability)
    bin_weights = np.bincount(bins, weights)
    is_filled = bin_weights > 0
    predicted = np.bincount(bins, probability * weights)[is_filled] / bin_weights[is_filled]
    observed = np.bincount(bins, is_positive * weights)[is_filled] / bin_weights[is_filled]
    return predicted, observed


def _counts_by_threshold(is_positive: Bools, probability: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the weighted true and false positives at each distinct probability, highest first."""
    order = np.argsort(-probability, kind="stable")
    last_of_ties = np.flatnonzero(np.diff(probability[order], append=-np.inf))
    true_positives = np.cumsum((is_positive * weights)[order])[last_of_ties]
    false_positives = np.cumsum((~is_positive * weights)[order])[last_of_ties]
    return true_positives, false_positives


def _downsampled(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Keep at most `_MAX_POINTS` of the points, evenly spaced by arc length."""
    if len(x) <= _MAX_POINTS:
        return x, y
    arc_length = np.append(0, np.cumsum(np.hypot(np.diff(x), np.diff(y))))
    kept = np.unique(np.searchsorted(arc_length, np.linspace(0, arc_length[-1], _MAX_POINTS)))
    return x[kept], y[kept]
