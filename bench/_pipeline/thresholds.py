"""Thresholds and other decision rules: from probabilities to a class."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.metrics.base import Metric
from bench._pipeline.calibration import Calibration
from bench._task.base import Predictions, Task

_THRESHOLDS = 121
# Among more classes than this, a factor for each would be fitted to noise.
_MAX_FACTORS = 10


@dataclass(frozen=True)
class DecisionRule:
    """Predicts the class with the largest expected gain."""

    #: True classes by predicted classes.
    gains: Floats

    @classmethod
    def at_threshold(cls, threshold: float, positive: int) -> DecisionRule:
        """Make the rule of a fixed threshold. A probability that equals it is positive."""
        return cls(np.diag(np.where(np.arange(2) == positive, 1 - threshold + 1e-12, threshold)))

    @classmethod
    def always(cls, label: int, classes: int) -> DecisionRule:
        return cls(np.tile(np.eye(classes)[label], (classes, 1)))

    @classmethod
    def learn(cls, predictions: Predictions, metric: Metric) -> DecisionRule | None:
        """Search a factor for each class's probability. For two classes that comes to a threshold.

        A class that these rows lack is neither favoured nor held back. None if they have only one.
        """
        assert predictions.probabilities is not None
        is_present, classes = predictions.true_counts > 0, len(predictions.task.labels)
        if is_present.sum() < 2:
            return None
        logarithms = np.where(is_present, np.log(predictions.probabilities + 1e-6), -np.inf)

        def loss(offsets: Floats) -> float:
            value = metric.loss_of(predictions.with_y_pred((logarithms + offsets).argmax(axis=1)))
            return math.inf if value is None else value

        rarity = -np.log(
            predictions.true_counts.clip(predictions.true_counts.max() * 1e-3) / predictions.true_counts.max()
        )
        offsets = min((rarity * power for power in (0, 0.5, 1)), key=loss)
        searched = np.flatnonzero(is_present).tolist() if classes <= _MAX_FACTORS else []
        for label in [1] if classes == 2 else searched:
            offsets[label] += _best_shift(logarithms + offsets, int(label), predictions, metric)
        offsets[~is_present] = offsets[is_present].mean()
        return cls(np.diag(np.exp(offsets - offsets.max())))

    def apply(self, probabilities: Floats) -> Ints:
        return np.asarray((probabilities @ self.gains).argmax(axis=1))

    def threshold(self, task: Task) -> float | None:
        """Of two classes, the probability from which the positive one is predicted."""
        if len(self.gains) != 2 or task.positive is None:
            return None
        if_positive, if_not = (self.gains[:, task.positive] - self.gains[:, 1 - task.positive])[
            [task.positive, 1 - task.positive]
        ]
        if if_positive <= if_not:
            return float(if_positive < 0) if if_positive * if_not > 0 else None
        return round(float(np.clip(if_not / (if_not - if_positive), 0, 1)), 9)

    def describe(self, task: Task) -> dict[str, Any]:
        if np.count_nonzero(self.gains - np.diag(self.gains.diagonal())):
            return {
                "gains": {
                    label: dict(zip(task.labels, row.tolist(), strict=True))
                    for label, row in zip(task.labels, self.gains, strict=True)
                }
            }
        return {"factors": dict(zip(task.labels, self.gains.diagonal().round(6).tolist(), strict=True))}


def _best_shift(scores: Floats, label: int, predictions: Predictions, metric: Metric) -> float:
    """Find what to add to one class's scores, by a grid search with Gaussian smoothing of the loss.

    That finds the middle of a plateau, and not its noisy peak. A class with fewer rows is smoothed more.
    """
    others = np.where(np.arange(scores.shape[1]) == label, -np.inf, scores)
    runner_up, needed = others.argmax(axis=1), others.max(axis=1) - scores[:, label]
    class_rows = int(np.count_nonzero(predictions.y_true == label))
    rows = max(min(class_rows, len(scores) - class_rows), 1)
    width = 1.5 * min(float(needed.std()), 1) * rows ** (-1 / 3) + 1e-6
    shifts = np.linspace(needed.min() - 3 * width, needed.max() + 3 * width, _THRESHOLDS)
    value = [
        metric.loss_of(predictions.with_y_pred(np.where(needed < shift, label, runner_up)))
        for shift in shifts
    ]
    losses = np.array([np.nan if each is None else each for each in value])
    if np.isnan(losses).all() or np.nanmin(losses) == np.nanmax(losses):
        return 0.0
    kernel = np.exp(-(((shifts[:, None] - shifts) / width) ** 2) / 2)
    smoothed = kernel @ np.nan_to_num(losses, nan=np.nanmax(losses)) / kernel.sum(axis=1)
    return float(np.median(shifts[smoothed <= smoothed.min() + 1e-9 * np.ptp(smoothed)]))


@dataclass(frozen=True)
class Decision:
    """The calibration and the decision rule that follow a learner. By default there is neither."""

    calibration: Calibration | None = None
    rule: DecisionRule | None = None
    #: Whether the learner's own classes stand beside calibrated probabilities. Class weights and samplers are
    #: there to shift them.
    keeps_classes: bool = False

    def calibrated(self, output: Floats) -> Floats:
        return output if self.calibration is None else self.calibration.apply(output)

    @property
    def sets_classes(self) -> bool:
        return self.rule is not None or (self.calibration is not None and not self.keeps_classes)

    def classes(self, calibrated: Floats) -> Ints:
        return np.asarray(calibrated.argmax(axis=1)) if self.rule is None else self.rule.apply(calibrated)
