"""The share of rows that were classified rightly."""

from __future__ import annotations

from bench._methods.metrics.base import Metric, Predictions


def _accuracy(predictions: Predictions) -> float:
    return int(predictions.right_rows.sum()) / len(predictions.truth)


METHOD = Metric(
    id="accuracy",
    revision=1,
    name="accuracy",
    label="accuracy",
    needs="labels",
    higher_is_better=True,
    compute=_accuracy,
)
