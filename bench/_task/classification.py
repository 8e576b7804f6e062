"""A target of classes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._task.base import Loss, Objective, Predictions, Task, require_finite

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
# The rows that stand for the training rows when a guess is chosen, if their weights are not counts.
_STAND_INS = 10_000


class OneClassError(ValueError):
    """The split's fault, and not the learner's."""


@dataclass(frozen=True)
class Classification(Task):
    """A model counts only the classes that have a training row, from 0."""

    name = "classification"
    estimator_type = "classifier"
    default_metric, output_metric = "error", "cross_entropy"
    has_unit = False
    true_column, predicted_column, output_column = "truth", "predicted", "probabilities"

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
    def _places(self) -> Ints:
        return np.array(self.present, np.int64)

    def coded(self, y_true: Array) -> Ints:
        """A class without a training row is -1."""
        places = np.full(len(self.labels), -1)
        places[self._places] = np.arange(len(self.present))
        return np.asarray(places[y_true])

    def decoded(self, predicted: Array) -> Ints:
        return np.asarray(self._places[predicted])

    def decoded_output(self, output: Floats) -> Floats:
        full = np.zeros((len(output), len(self.labels)))
        full[:, self._places] = require_finite(output)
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
        said, flat = super().from_record(record), record[self.output_column]
        if flat is None:
            return said
        return replace(said, probabilities=flat.astype(np.float64).reshape(-1, len(self.labels)))

    def summary(self, target: Array, weights: Floats | None) -> Floats:
        """Each class's rows, by their weights."""
        return np.bincount(target, weights, len(self.labels)).astype(np.float64)

    def baseline_predictions(
        self, summary: Floats, y_true: Array, weights: Floats | None, loss: Loss | None, objective: Objective
    ) -> Predictions:
        """Its probabilities are the class shares."""
        shares = summary / summary.sum()
        label, *_ = largest_first = np.argsort(-summary, kind="stable").tolist()
        if loss is not None:
            rows = np.ceil(shares * _STAND_INS) if (summary % 1).any() else summary
            training = np.repeat(np.arange(len(summary)), rows.astype(np.int64))
            losses = [
                loss(Predictions(self, training, np.full(len(training), each))) for each in largest_first
            ]
            label = largest_first[int(np.argmin([np.inf if each is None else each for each in losses]))]
        return Predictions(
            self, y_true, np.full(len(y_true), label), np.tile(shares, (len(y_true), 1)), None, weights
        )

    def original_values(self, target: Array) -> Array:
        labels = typed_labels(self.labels)
        return np.asarray((labels.astype(str) if labels.dtype == object else labels)[target])

    def example_predictions(self) -> Predictions:
        y_true = np.arange(4 * len(self.labels)) % len(self.labels)
        return self.predictions(
            y_true, np.random.default_rng(0).dirichlet(np.ones(len(self.labels)), len(y_true))
        )


def typed_labels(labels: Sequence[str], *, are_strings: bool = False) -> Array:
    """A table's labels are text. These are what pandas would read, but that a code such as 01 stays text."""
    values: list[object] = list(labels)
    if are_strings or not labels:
        return np.array(values, dtype=object)
    if all(label.lower() in ("true", "false") for label in labels):
        values = [label.lower() == "true" for label in labels]
    elif all(map(_WHOLE.fullmatch, labels)):
        values = [int(label) for label in labels]
    elif all(map(_FRACTION.fullmatch, labels)):
        values = [float(label) for label in labels]
    # 2.1 and 2.10 are two classes, and one number.
    if isinstance(values[0], str) or len(set(values)) < len(labels):
        return np.array(labels, dtype=object)
    return np.array(values)
