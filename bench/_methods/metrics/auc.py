"""The area under the ROC curve: each class against the rest, averaged over the classes."""

from __future__ import annotations

import numpy as np

from bench._arrays import Bools, Floats
from bench._methods.metrics.base import Metric, Predictions


def _area(values: Floats, is_positive: Bools) -> float:
    """The chance that a positive row ranks above a negative one. A tie counts half."""
    negatives, positives = np.sort(values[~is_positive]), values[is_positive]
    below = np.searchsorted(negatives, positives, "left")
    below_or_tied = np.searchsorted(negatives, positives, "right")
    return float((below + below_or_tied).mean() / (2 * len(negatives)))


def _auc(predictions: Predictions) -> float | None:
    if predictions.ranking is None or not predictions.true_rows.all():
        return None
    columns = enumerate(predictions.ranking.T)
    return float(np.mean([_area(values, predictions.truth == label) for label, values in columns]))


METHOD = Metric(
    id="auc",
    revision=1,
    name="auc",
    label="AUC",
    needs="ranking",
    higher_is_better=True,
    aliases=("roc_auc", "roc_auc_ovr"),
    compute=_auc,
)
