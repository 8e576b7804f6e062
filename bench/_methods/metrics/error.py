"""The share of rows that were misclassified."""

from __future__ import annotations

import numpy as np

from bench._methods.metrics.base import Metric, Predictions


def _error(predictions: Predictions) -> float:
    return int(np.count_nonzero(predictions.truth != predictions.predicted)) / len(predictions.truth)


METHOD = Metric(
    id="error",
    revision=1,
    name="error",
    label="error",
    needs="labels",
    higher_is_better=False,
    compute=_error,
)
