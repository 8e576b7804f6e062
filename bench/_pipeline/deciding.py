"""From a classifier's probabilities to calibrated ones, and from those to a class.

Both are learned from out-of-fold predictions of the training rows.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.learners.model import softmax
from bench._methods.metrics.base import Metric
from bench._task.base import Predictions, Task

# Added to probabilities before the logarithm, so that a forest's 0 votes are not taken for certainty.
_FLOORS = (1e-7, 3e-3, 1e-1)
_SLOPES = (0.02, 4.0)
_THRESHOLDS = 121
# Among more classes than this, a factor for each would be fitted to noise.
_MOST_FACTORS = 10


@dataclass(frozen=True)
class Calibration:
    """A line on the logarithms of the probabilities. With two classes it keeps the order of the rows."""

    floor: float
    slope: float
    offsets: Floats
    shares: Floats
    #: The classes that it was learned for, if not all. The others keep their probabilities.
    classes: Ints | None = None

    @classmethod
    def learn(cls, said: Predictions, *, always: bool) -> Calibration | None:
        """Fit it by maximum likelihood, for the classes that these rows have.

        None if there is only one; and unless `always`, if the gain is within chance by Schwarz's criterion.
        """
        present = np.flatnonzero(said.true_rows)
        if len(present) < 2:
            return None
        if len(present) == len(said.true_rows):
            return cls._learn_for_all_classes(said, always=always)
        assert said.probabilities is not None
        kept = said.take(np.isin(said.truth, present))
        task = replace(said.task, labels=tuple(said.task.labels[each] for each in present), positive=None)
        among_present = task.predictions(
            np.searchsorted(present, kept.truth),
            _conditional(np.asarray(kept.probabilities), present),
            kept.weights,
        )
        learned = cls._learn_for_all_classes(among_present, always=always)
        return learned and replace(learned, classes=present)

    @classmethod
    def _learn_for_all_classes(cls, said: Predictions, *, always: bool) -> Calibration | None:
        from scipy.optimize import minimize

        assert said.probabilities is not None
        (rows, classes), shares = said.probabilities.shape, said.true_rows / said.true_rows.sum()
        weights = np.full(rows, 1 / rows) if said.weights is None else said.weights / said.weights.sum()
        rows_worth = 1 / np.square(weights).sum()
        # As in Platt's method, the labels are not quite certain. Else parted classes would get any slope.
        truth = (said.truth[:, None] == np.arange(classes)) * (1 - 1 / rows_worth) + shares / rows_worth
        offsets = classes if always or classes == 2 else 0

        def fitted(floor: float) -> tuple[float, Calibration]:
            def at(point: Floats) -> Calibration:
                return cls(floor, point[0], point[1:] if offsets else np.zeros(classes), shares)

            evidence = at(np.ones(1 + offsets))._evidence(np.asarray(said.probabilities))

            def loss(point: Floats) -> tuple[float, Floats]:
                probabilities = at(point)._from(evidence)
                errors = (probabilities - truth) * weights[:, None]
                slopes = np.append((errors * evidence).sum(), errors.sum(axis=0)[:offsets])
                return -float(weights @ (truth * np.log(probabilities + 1e-300)).sum(axis=1)), slopes

            bounds = [_SLOPES, *[(None, None)] * offsets]
            found = minimize(loss, np.eye(1 + offsets)[0], jac=True, method="L-BFGS-B", bounds=bounds)
            return found.fun, at(found.x)

        def log_loss(probabilities: Any) -> float:
            return -float(weights @ np.log(probabilities[np.arange(rows), said.truth].clip(1e-15)))

        best = min(map(fitted, _FLOORS), key=lambda each: each[0])[1]
        gain = rows_worth * (log_loss(said.probabilities) - log_loss(best.apply(said.probabilities)))
        return best if always or gain > (1 + max(offsets, 1)) * math.log(rows_worth + 1) / 2 else None

    def apply(self, probabilities: Floats) -> Floats:
        if self.classes is None:
            return self._from(self._evidence(probabilities))
        calibrated, total = probabilities.copy(), probabilities[:, self.classes].sum(axis=1, keepdims=True)
        calibrated[:, self.classes] = total * self._from(
            self._evidence(_conditional(probabilities, self.classes))
        )
        return calibrated

    def _evidence(self, probabilities: Floats) -> Floats:
        # The small term keeps probabilities far below the floor apart.
        logarithms = np.log(probabilities + self.floor / len(self.shares)) + 1e-4 * np.log(
            probabilities + 1e-300
        )
        return np.asarray(logarithms - np.log(self.shares.clip(1e-9)))

    def _from(self, evidence: Floats) -> Floats:
        return softmax(self.slope * evidence + np.log(self.shares.clip(1e-300)) + self.offsets)


def _conditional(probabilities: Floats, classes: Ints) -> Floats:
    """The probabilities of these classes, given that the row has one of them."""
    kept = probabilities[:, classes] + 1e-300
    return np.asarray(kept / kept.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class DecisionRule:
    """It takes the class with the largest expected gain."""

    #: From truth to prediction.
    gains: Floats

    @classmethod
    def at_threshold(cls, threshold: float, positive: int) -> DecisionRule:
        """A probability that equals the threshold is positive."""
        return cls(np.diag(np.where(np.arange(2) == positive, 1 - threshold + 1e-12, threshold)))

    @classmethod
    def always(cls, label: int, classes: int) -> DecisionRule:
        return cls(np.tile(np.eye(classes)[label], (classes, 1)))

    @classmethod
    def learn(cls, said: Predictions, metric: Metric) -> DecisionRule | None:
        """Search a factor for each class's probability. For two classes that comes to a threshold.

        A class that these rows lack is neither favoured nor held back. None if they have only one.
        """
        assert said.probabilities is not None
        is_present, classes = said.true_rows > 0, len(said.task.labels)
        if is_present.sum() < 2:
            return None
        logarithms = np.where(is_present, np.log(said.probabilities + 1e-6), -np.inf)

        def loss(offsets: Floats) -> float:
            found = metric.loss_of(said.labelled((logarithms + offsets).argmax(axis=1)))
            return math.inf if found is None else found

        rarity = -np.log(said.true_rows.clip(said.true_rows.max() * 1e-3) / said.true_rows.max())
        offsets = min((rarity * power for power in (0, 0.5, 1)), key=loss)
        moving = [1] if classes == 2 else np.flatnonzero(said.true_rows) if classes <= _MOST_FACTORS else []
        for label in moving:
            offsets[label] += _best_shift(logarithms + offsets, int(label), said, metric)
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


def _best_shift(scores: Floats, label: int, said: Predictions, metric: Metric) -> float:
    """What to add to one class's scores. The loss is smoothed first, the more the fewer rows the class has.

    That finds the middle of a flat stretch, and not its noisy peak.
    """
    others = np.where(np.arange(scores.shape[1]) == label, -np.inf, scores)
    rival, needed = others.argmax(axis=1), others.max(axis=1) - scores[:, label]
    own = int(np.count_nonzero(said.truth == label))
    rows = max(min(own, len(scores) - own), 1)
    width = 1.5 * min(float(needed.std()), 1) * rows ** (-1 / 3) + 1e-6
    shifts = np.linspace(needed.min() - 3 * width, needed.max() + 3 * width, _THRESHOLDS)
    found = [metric.loss_of(said.labelled(np.where(needed < shift, label, rival))) for shift in shifts]
    losses = np.array([np.nan if each is None else each for each in found])
    if np.isnan(losses).all() or np.nanmin(losses) == np.nanmax(losses):
        return 0.0
    nearness = np.exp(-(((shifts[:, None] - shifts) / width) ** 2) / 2)
    smoothed = nearness @ np.nan_to_num(losses, nan=np.nanmax(losses)) / nearness.sum(axis=1)
    return float(np.median(shifts[smoothed <= smoothed.min() + 1e-9 * np.ptp(smoothed)]))


@dataclass(frozen=True)
class Decision:
    """What follows the learner. By default, nothing."""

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
