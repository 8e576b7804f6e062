"""Brier's score: squared errors of the probabilities, summed over the classes and halved for two."""

from __future__ import annotations

import numpy as np

from bench._methods.metrics.base import Metric, Predictions


def _brier(predictions: Predictions) -> float | None:
    assert predictions.probabilities is not None
    classes = len(predictions.classes.labels)
    errors = predictions.probabilities - (predictions.truth[:, None] == np.arange(classes))
    total = float(np.square(errors).sum(axis=1).mean())
    return total / 2 if classes == 2 else total


METHOD = Metric(
    id="brier",
    revision=1,
    name="brier",
    label="Brier score",
    needs="probabilities",
    higher_is_better=False,
    bounds=(0.0, 2.0),
    aliases=("neg_brier_score",),
    compute=_brier,
)
