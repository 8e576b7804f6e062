"""Calibration of a classifier's probabilities, learned from out-of-fold predictions of the training rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.learners.model import softmax
from bench._task.base import Predictions

# Added to probabilities before the logarithm, so that a forest's 0 votes are not taken for certainty.
_FLOORS = (1e-7, 3e-3, 1e-1)
_SLOPES = (0.02, 4.0)


@dataclass(frozen=True)
class Calibration:
    """Temperature scaling with an offset for each class. With two classes it is Platt scaling."""

    floor: float
    slope: float
    offsets: Floats
    shares: Floats
    #: The classes that it was learned for, if not all. The others keep their probabilities.
    classes: Ints | None = None

    @classmethod
    def learn(cls, predictions: Predictions, *, always: bool) -> Calibration | None:
        """Fit it by maximum likelihood, for the classes that these rows have.

        None if there is only one; and unless `always`, if the gain is within chance by Schwarz's criterion.
        """
        present = np.flatnonzero(predictions.true_counts)
        if len(present) < 2:
            return None
        if len(present) == len(predictions.true_counts):
            return cls._learn_for_all_classes(predictions, always=always)
        assert predictions.probabilities is not None
        kept = predictions.take(np.isin(predictions.y_true, present))
        task = replace(
            predictions.task, labels=tuple(predictions.task.labels[each] for each in present), positive=None
        )
        among_present = task.predictions(
            np.searchsorted(present, kept.y_true),
            _conditional(np.asarray(kept.probabilities), present),
            kept.weights,
        )
        learned = cls._learn_for_all_classes(among_present, always=always)
        return learned and replace(learned, classes=present)

    @classmethod
    def _learn_for_all_classes(cls, predictions: Predictions, *, always: bool) -> Calibration | None:
        from scipy.optimize import minimize

        assert predictions.probabilities is not None
        rows, classes = predictions.probabilities.shape
        shares = predictions.true_counts / predictions.true_counts.sum()
        weights = (
            np.full(rows, 1 / rows)
            if predictions.weights is None
            else predictions.weights / predictions.weights.sum()
        )
        effective_rows = 1 / np.square(weights).sum()
        # As in Platt's method, the labels are not quite certain. Else separable classes would get any slope.
        y_true = (predictions.y_true[:, None] == np.arange(classes)) * (
            1 - 1 / effective_rows
        ) + shares / effective_rows
        offsets = classes if always or classes == 2 else 0

        def fitted(floor: float) -> tuple[float, Calibration]:
            def with_parameters(parameters: Floats) -> Calibration:
                return cls(floor, parameters[0], parameters[1:] if offsets else np.zeros(classes), shares)

            log_ratios = with_parameters(np.ones(1 + offsets))._log_ratios(
                np.asarray(predictions.probabilities)
            )

            def loss(parameters: Floats) -> tuple[float, Floats]:
                probabilities = with_parameters(parameters)._probabilities(log_ratios)
                errors = (probabilities - y_true) * weights[:, None]
                gradient = np.append((errors * log_ratios).sum(), errors.sum(axis=0)[:offsets])
                return -float(weights @ (y_true * np.log(probabilities + 1e-300)).sum(axis=1)), gradient

            bounds = [_SLOPES, *[(None, None)] * offsets]
            result = minimize(loss, np.eye(1 + offsets)[0], jac=True, method="L-BFGS-B", bounds=bounds)
            return result.fun, with_parameters(result.x)

        def log_loss(probabilities: Any) -> float:
            return -float(weights @ np.log(probabilities[np.arange(rows), predictions.y_true].clip(1e-15)))

        best = min(map(fitted, _FLOORS), key=lambda each: each[0])[1]
        gain = effective_rows * (
            log_loss(predictions.probabilities) - log_loss(best.apply(predictions.probabilities))
        )
        return best if always or gain > (1 + max(offsets, 1)) * math.log(effective_rows + 1) / 2 else None

    def apply(self, probabilities: Floats) -> Floats:
        if self.classes is None:
            return self._probabilities(self._log_ratios(probabilities))
        calibrated, total = probabilities.copy(), probabilities[:, self.classes].sum(axis=1, keepdims=True)
        calibrated[:, self.classes] = total * self._probabilities(
            self._log_ratios(_conditional(probabilities, self.classes))
        )
        return calibrated

    def _log_ratios(self, probabilities: Floats) -> Floats:
        # The small term keeps probabilities far below the floor apart.
        logarithms = np.log(probabilities + self.floor / len(self.shares)) + 1e-4 * np.log(
            probabilities + 1e-300
        )
        return np.asarray(logarithms - np.log(self.shares.clip(1e-9)))

    def _probabilities(self, log_ratios: Floats) -> Floats:
        return softmax(self.slope * log_ratios + np.log(self.shares.clip(1e-300)) + self.offsets)


def _conditional(probabilities: Floats, classes: Ints) -> Floats:
    """The probabilities of these classes, given that the row has one of them."""
    kept = probabilities[:, classes] + 1e-300
    return np.asarray(kept / kept.sum(axis=1, keepdims=True))
