"""ROC, precision-recall and calibration curves, from each row's class, probability and weight."""

from __future__ import annotations

import numpy as np

from bench._arrays import Bools, Floats

_MAX_POINTS = 80
_CALIBRATION_BINS = 10


def roc(is_positive: Bools, probability: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The false and the true positive rate, from the highest threshold to the lowest."""
    hits, false_alarms = _counts_above(is_positive, probability, weights)
    return _thinned(np.append(0, false_alarms / false_alarms[-1]), np.append(0, hits / hits[-1]))


def precision_recall(is_positive: Bools, probability: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Recall and precision. Each precision holds from the recall before it up to its own."""
    hits, false_alarms = _counts_above(is_positive, probability, weights)
    precision = hits / (hits + false_alarms)
    return _thinned(np.append(0, hits / hits[-1]), np.append(precision[0], precision))


def calibration(is_positive: Bools, probability: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean probability and the share of positives, in bins of about equally many rows."""
    edges = np.quantile(probability, np.linspace(0, 1, _CALIBRATION_BINS + 1)[1:-1])
    bins = np.searchsorted(edges, probability)
    rows = np.bincount(bins, weights)
    filled = rows > 0
    stated, observed = (
        np.bincount(bins, values * weights)[filled] / rows[filled] for values in (probability, is_positive)
    )
    return stated, observed


def _counts_above(is_positive: Bools, probability: Floats, weights: Floats) -> tuple[Floats, Floats]:
    order = np.argsort(-probability, kind="stable")
    last_of_ties = np.flatnonzero(np.diff(probability[order], append=-np.inf))
    hits = np.cumsum((is_positive * weights)[order])[last_of_ties]
    return hits, np.cumsum((~is_positive * weights)[order])[last_of_ties]


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Some of the points, evenly spaced along the curve."""
    if len(x) <= _MAX_POINTS:
        return x, y
    length = np.append(0, np.cumsum(np.hypot(np.diff(x), np.diff(y))))
    kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], _MAX_POINTS)))
    return x[kept], y[kept]
