"""The share of the positive rows that were found."""

from __future__ import annotations

from bench._methods.metrics.base import Metric, Predictions


def _recall(predictions: Predictions) -> float | None:
    positive = predictions.classes.positive
    if not predictions.true_rows[positive]:
        return None
    return float(predictions.right_rows[positive] / predictions.true_rows[positive])


METHOD = Metric(
    id="recall",
    revision=1,
    name="recall",
    label="recall",
    needs="labels",
    higher_is_better=True,
    positive="required",
    compute=_recall,
)
