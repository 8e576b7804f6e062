"""The harmonic mean of precision and recall."""

from __future__ import annotations

from bench._methods.metrics.base import Metric, Predictions


def _f1_positive(predictions: Predictions) -> float | None:
    positive = predictions.classes.positive
    if not predictions.true_rows[positive]:
        return None
    named = predictions.true_rows[positive] + predictions.predicted_rows[positive]
    return float(2 * predictions.right_rows[positive] / named)


METHOD = Metric(
    id="f1_positive",
    revision=1,
    name="f1_positive",
    label="F1 of the positive class",
    needs="labels",
    higher_is_better=True,
    positive="required",
    compute=_f1_positive,
)
