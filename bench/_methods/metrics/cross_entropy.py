"""The mean negative log probability of the true class."""

from __future__ import annotations

import math

import numpy as np

from bench._methods.metrics.base import Metric, Predictions

LOWEST_PROBABILITY = 1e-15


def _cross_entropy(predictions: Predictions) -> float:
    assert predictions.probabilities is not None
    of_truth = predictions.probabilities[np.arange(len(predictions.truth)), predictions.truth]
    return abs(float(np.log(np.clip(of_truth, LOWEST_PROBABILITY, 1)).mean()))


METHOD = Metric(
    id="cross_entropy",
    revision=1,
    name="cross_entropy",
    label="log loss",
    needs="probabilities",
    higher_is_better=False,
    # The clip is no measure of how far scores spread, which is what the statistics read from the bounds.
    bounds=(0.0, math.inf),
    aliases=("log_loss", "neg_log_loss"),
    compute=_cross_entropy,
)
