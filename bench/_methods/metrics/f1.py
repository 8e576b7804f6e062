"""F1, averaged over the classes that have a row or were predicted."""

from __future__ import annotations

import numpy as np

from bench._methods.metrics.base import Metric, Predictions


def _f1(predictions: Predictions) -> float:
    named = predictions.true_rows + predictions.predicted_rows
    return float(np.mean(2 * predictions.right_rows[named > 0] / named[named > 0]))


METHOD = Metric(
    id="f1",
    revision=1,
    name="f1",
    label="macro F1",
    needs="labels",
    higher_is_better=True,
    aliases=("f1_macro",),
    compute=_f1,
)
