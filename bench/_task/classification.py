"""Classification: the target is one of a set of classes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._task.base import Loss, Objective, Predictions, Task, require_finite

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
# If the weights are not counts, the baseline's class is chosen on this many rows with the same class shares.
_BASELINE_ROWS = 10_000

# The default metric where a class is rare.
IMBALANCED_METRIC = "auc"


class OneClassError(ValueError):
    """The training rows hold a single class, which is the fault of the split and not of the learner."""


@dataclass(frozen=True)
class Classification(Task):
    """The task of predicting a class. A model numbers the classes that have a training row from 0."""

    name = "classification"
    estimator_type = "classifier"
    default_metric = "error"
    output_metric = "cross_entropy"
    has_unit = False
    true_column = "truth"
    predicted_column = "predicted"
    output_column = "probabilities"

    #: After `for_training`: the indices of the classes that have a training row.
    present: tuple[int, ...] = ()

    def strata(self, target: Array) -> Ints:
        return target

    def for_training(self, target: Array) -> tuple[Classification, Ints]:
        is_present = np.bincount(target) > 0
        if is_present.sum() < 2:
            raise OneClassError("the training rows hold only one class")
        task = replace(self, present=tuple(np.flatnonzero(is_present).tolist()))
        return task, (np.cumsum(is_present) - 1)[target]

    @property
    def trained(self) -> tuple[int, ...]:
        return self.present

    @cached_property
    def _present_indices(self) -> Ints:
        return np.array(self.present, np.int64)

    def coded(self, y_true: Array) -> Ints:
        """Convert classes to the model's numbers. A class without a training row becomes -1."""
        codes = np.full(len(self.labels), -1)
        codes[self._present_indices] = np.arange(len(self.present))
        return np.asarray(codes[y_true])

    def decoded(self, predicted: Array) -> Ints:
        return np.asarray(self._present_indices[predicted])

    def decoded_output(self, output: Floats) -> Floats:
        full = np.zeros((len(output), len(self.labels)))
        full[:, self._present_indices] = require_finite(output)
        return full

    def predictions(self, y_true: Array, output: Floats, weights: Floats | None = None) -> Predictions:
        return Predictions(self, y_true, output.argmax(axis=1), output, weights=weights)

    def to_record(self, predictions: Predictions) -> dict[str, Array | None]:
        probabilities = predictions.probabilities
        return {
            self.true_column: predictions.y_true.astype(np.int32),
            self.predicted_column: predictions.y_pred.astype(np.int32),
            self.output_column: None if probabilities is None else probabilities.astype(np.float32).ravel(),
        }

    def from_record(self, record: Mapping[str, Any]) -> Predictions:
        predictions = super().from_record(record)
        flat = record[self.output_column]
        if flat is None:
            return predictions
        return replace(predictions, probabilities=flat.astype(np.float64).reshape(-1, len(self.labels)))

    def summary(self, target: Array, weights: Floats | None, objective: Objective | None = None) -> Floats:
        """Return the weighted number of rows in each class."""
        return np.bincount(target, weights, len(self.labels)).astype(np.float64)

    def baseline_predictions(
        self, summary: Floats, y_true: Array, weights: Floats | None, loss: Loss | None, objective: Objective
    ) -> Predictions:
        """Predict the best constant class, with the training rows' class shares as probabilities."""
        y_pred = np.full(len(y_true), self._best_constant(summary, loss))
        probabilities = np.tile(summary / summary.sum(), (len(y_true), 1))
        return Predictions(self, y_true, y_pred, probabilities, weights=weights)

    def _best_constant(self, class_counts: Floats, loss: Loss | None) -> int:
        """Find the class whose constant prediction has the lowest loss. The larger class wins a tie."""
        largest_first: list[int] = np.argsort(-class_counts, kind="stable").tolist()
        if loss is None:
            return largest_first[0]
        if (class_counts % 1).any():
            class_counts = np.ceil(class_counts / class_counts.sum() * _BASELINE_ROWS)
        y_true = np.repeat(np.arange(len(class_counts)), class_counts.astype(np.int64))
        losses = []
        for label in largest_first:
            value = loss(Predictions(self, y_true, np.full(len(y_true), label)))
            losses.append(np.inf if value is None else value)
        return largest_first[int(np.argmin(losses))]

    def original_values(self, target: Array) -> Array:
        labels = typed_labels(self.labels)
        return np.asarray((labels.astype(str) if labels.dtype == object else labels)[target])

    def example_predictions(self) -> Predictions:
        y_true = np.arange(4 * len(self.labels)) % len(self.labels)
        probabilities = np.random.default_rng(0).dirichlet(np.ones(len(self.labels)), len(y_true))
        return self.predictions(y_true, probabilities)


def typed_labels(labels: Sequence[str], *, are_strings: bool = False) -> Array:
    """Convert a table's text labels to booleans or numbers, as pandas would. A code such as 01 stays text."""
    values: list[object] = list(labels)
    if are_strings or not labels:
        return np.array(values, dtype=object)
    if all(label.lower() in ("true", "false") for label in labels):
        values = [label.lower() == "true" for label in labels]
    elif all(map(_INTEGER.fullmatch, labels)):
        values = [int(label) for label in labels]
    elif all(map(_DECIMAL.fullmatch, labels)):
        values = [float(label) for label in labels]
    # 2.1 and 2.10 are two classes, and one number.
    if isinstance(values[0], str) or len(set(values)) < len(labels):
        return np.array(labels, dtype=object)
    return np.array(values)
