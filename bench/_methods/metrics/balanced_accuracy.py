"""Recall, averaged over the classes that have a row."""

from __future__ import annotations

import numpy as np

from bench._methods.metrics.base import Metric, Predictions


def _balanced_accuracy(predictions: Predictions) -> float:
    present = predictions.true_rows > 0
    return float(np.mean(predictions.right_rows[present] / predictions.true_rows[present]))


METHOD = Metric(
    id="balanced_accuracy",
    revision=1,
    name="balanced_accuracy",
    label="balanced accuracy",
    needs="labels",
    higher_is_better=True,
    compute=_balanced_accuracy,
)
