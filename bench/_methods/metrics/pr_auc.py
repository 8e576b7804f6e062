"""Average precision for the positive class. Without one, its mean over the classes."""

from __future__ import annotations

import numpy as np

from bench._arrays import Bools, Floats
from bench._methods.metrics.base import Metric, Predictions


def _average_precision(values: Floats, is_positive: Bools) -> float:
    """The mean over the positive rows of the precision among all rows that rank at least as high."""
    everything, positives = np.sort(values), np.sort(values[is_positive])
    flagged = len(everything) - np.searchsorted(everything, positives)
    found = len(positives) - np.searchsorted(positives, positives)
    return float(np.mean(found / flagged))


def _pr_auc(predictions: Predictions) -> float | None:
    ranking, positive = predictions.ranking, predictions.classes.positive
    labels = list(range(len(predictions.classes.labels))) if positive is None else [positive]
    if ranking is None or not predictions.true_rows[labels].all():
        return None
    return float(
        np.mean([_average_precision(ranking[:, each], predictions.truth == each) for each in labels])
    )


METHOD = Metric(
    id="pr_auc",
    revision=1,
    name="pr_auc",
    label="PR AUC",
    needs="ranking",
    higher_is_better=True,
    positive="optional",
    aliases=("average_precision",),
    compute=_pr_auc,
)
