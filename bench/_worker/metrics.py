"""The scores of one job. scikit-learn's functions agree, but their checks cost more than a tiny job."""

from __future__ import annotations

import numpy as np

from bench._arrays import Floats, Ints

_LOWEST_PROBABILITY = 1e-15


def score(
    truth: Ints, predicted: Ints, classes: int, probabilities: Floats | None, ranking: Floats | None = None
) -> dict[str, float | None]:
    """Columns are the data set's full list of classes. `ranking` replaces the probabilities for AUC."""
    ranking = probabilities if ranking is None else ranking
    actual = np.bincount(truth, minlength=classes)
    named = actual + np.bincount(predicted, minlength=classes)
    hits = np.bincount(truth[truth == predicted], minlength=classes)
    scores: dict[str, float | None] = {
        "error": float(np.mean(truth != predicted)),
        "accuracy": float(np.mean(truth == predicted)),
        "f1": float(np.mean(2 * hits[named > 0] / named[named > 0])),
        "auc": None,
        "cross_entropy": None,
    }
    if ranking is not None and actual.all():
        scores["auc"] = float(np.mean([_auc(ranking[:, label], truth == label) for label in range(classes)]))
    if probabilities is not None:
        of_truth = np.clip(probabilities[np.arange(len(truth)), truth], _LOWEST_PROBABILITY, 1)
        scores["cross_entropy"] = float(0.0 - np.log(of_truth).mean())
    return scores


def _auc(values: Floats, positive: np.ndarray) -> float:
    negatives = np.sort(values[~positive])
    beaten = np.searchsorted(negatives, values[positive], "left") + np.searchsorted(
        negatives, values[positive], "right"
    )
    return float(beaten.mean() / (2 * len(negatives)))
