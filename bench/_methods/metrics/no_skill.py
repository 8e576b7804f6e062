"""What a metric gives to a learner that looks at no feature."""

from __future__ import annotations

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.metrics.base import Classes, Metric, Predictions


def guess(classes: Classes, truth: Ints, label: int, shares: Floats) -> Predictions:
    """The same label for every row, with the class shares as probabilities."""
    return Predictions(classes, truth, np.full(len(truth), label), np.tile(shares, (len(truth), 1)))


def no_skill_score(metric: Metric, classes: Classes, train_rows: Ints, test_rows: Ints) -> float | None:
    """The test score of the one answer that does best on the training rows. Both count rows by class."""
    shares, labels = train_rows / train_rows.sum(), np.arange(len(train_rows))

    def training_loss(label: int) -> float:
        score = metric.score(guess(classes, np.repeat(labels, train_rows), label, shares))
        return np.inf if score is None else metric.loss(score)

    largest_first = np.argsort(-train_rows, kind="stable").tolist()
    label = min(largest_first, key=training_loss) if metric.needs == "labels" else largest_first[0]
    return metric.score(guess(classes, np.repeat(labels, test_rows), label, shares))
