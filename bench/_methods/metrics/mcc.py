"""Matthews's correlation, in Gorodkin's (2004) form for any number of classes."""

from __future__ import annotations

import math

from bench._methods.metrics.base import Metric, Predictions


def _mcc(predictions: Predictions) -> float:
    rows = len(predictions.truth)
    true, predicted = predictions.true_rows / rows, predictions.predicted_rows / rows
    if true.max() == 1 or predicted.max() == 1:
        return 0.0
    covariance = predictions.right_rows.sum() / rows - true @ predicted
    return float(covariance / math.sqrt((1 - true @ true) * (1 - predicted @ predicted)))


METHOD = Metric(
    id="mcc",
    revision=1,
    name="mcc",
    label="MCC",
    needs="labels",
    higher_is_better=True,
    bounds=(-1.0, 1.0),
    aliases=("matthews_corrcoef",),
    compute=_mcc,
)
