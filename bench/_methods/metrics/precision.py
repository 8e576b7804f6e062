"""The share of the rows predicted positive that are; 0 if none was."""

from __future__ import annotations

from bench._methods.metrics.base import Metric, Predictions


def _precision(predictions: Predictions) -> float | None:
    positive = predictions.classes.positive
    if not predictions.true_rows[positive]:
        return None
    return int(predictions.right_rows[positive]) / max(int(predictions.predicted_rows[positive]), 1)


METHOD = Metric(
    id="precision",
    revision=1,
    name="precision",
    label="precision",
    needs="labels",
    higher_is_better=True,
    positive="required",
    compute=_precision,
)
