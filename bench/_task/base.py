"""What a task is, and the predictions that metrics judge."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._settings import TaskName

# The error that a regressor lowers. `relative` is the absolute error as a share of the true value, and `log`
# the squared error of log(1 + value).
Objective = Literal["squared", "absolute", "relative", "log", "poisson"]


@dataclass(frozen=True)
class Predictions:
    """What a learner said of some rows, beside the truth. Classes count by their place in the labels."""

    task: Task
    y_true: Array
    y_pred: Array
    #: Rows by all classes of the data set.
    probabilities: Floats | None = None
    decision_values: Floats | None = None
    #: None if all rows count alike.
    weights: Floats | None = None

    def take(self, rows: Array) -> Predictions:
        per_row = (self.y_true, self.y_pred, self.probabilities, self.decision_values, self.weights)
        taken: list[Any] = [None if each is None else each[rows] for each in per_row]
        return Predictions(self.task, *taken)

    def with_y_pred(self, predicted: Array) -> Predictions:
        return replace(self, y_pred=predicted)

    def with_decision_values(self, decision_values: Floats) -> Predictions:
        return replace(self, decision_values=decision_values)

    def mean(self, per_row: Array) -> float:
        if self.weights is None:
            return float(per_row.mean())
        return float(self.weights @ per_row / self.weights.sum())

    @property
    def ranking(self) -> Floats | None:
        return self.probabilities if self.decision_values is None else self.decision_values

    @cached_property
    def true_counts(self) -> Array:
        """By class. Here and below, a row counts by its weight."""
        return np.bincount(self.y_true, self.weights, len(self.task.labels))

    @cached_property
    def predicted_counts(self) -> Array:
        return np.bincount(self.y_pred, self.weights, len(self.task.labels))

    @cached_property
    def correct_counts(self) -> Array:
        is_right = self.y_true == self.y_pred
        weights = None if self.weights is None else self.weights[is_right]
        return np.bincount(self.y_true[is_right], weights, len(self.task.labels))


# None where the rows leave the metric undefined.
Loss = Callable[[Predictions], float | None]


@dataclass(frozen=True)
class Task:
    """A kind of target.

    A model's *output* is a matrix with a row for each row: the probabilities of the classes, or one column
    of values. Outputs can be averaged, whatever the task.
    """

    name: ClassVar[TaskName]
    #: What scikit-learn calls an estimator for it.
    estimator_type: ClassVar[str]
    #: The metric of a study that names none, and the one that judges a whole output.
    default_metric: ClassVar[str]
    output_metric: ClassVar[str]
    #: Whether the target has a unit, so that scores on two data sets may not be comparable.
    has_unit: ClassVar[bool]
    #: The columns of a record that hold the test rows' target, what was predicted, and the output.
    true_column: ClassVar[str]
    predicted_column: ClassVar[str]
    output_column: ClassVar[str]

    #: The data set's classes, sorted as text, and the place of the one that precision and recall are about.
    labels: tuple[str, ...] = ()
    positive: int | None = None

    def strata(self, target: Array) -> Ints:
        """Each row's kind, whose share a split can keep."""
        raise NotImplementedError

    def for_training(self, target: Array) -> tuple[Task, Array]:
        """The task as a model of these rows knows it, and their target in that model's terms."""
        return self, target

    @property
    def trained(self) -> tuple[int, ...]:
        """After `for_training`: the places of the classes that have a training row."""
        return ()

    def coded(self, y_true: Array) -> Array:
        """Other rows' target in the model's terms."""
        raise NotImplementedError

    def decoded(self, predicted: Array) -> Array:
        """A model's predictions in the data set's terms."""
        raise NotImplementedError

    def decoded_output(self, output: Floats) -> Floats:
        raise NotImplementedError

    def predictions(self, y_true: Array, output: Floats, weights: Floats | None = None) -> Predictions:
        """From a decoded output."""
        raise NotImplementedError

    def to_record(self, predictions: Predictions) -> dict[str, Array | None]:
        """As the columns of a record."""
        raise NotImplementedError

    def from_record(self, record: Mapping[str, Any]) -> Predictions:
        """The inverse of `stored`. The weights are in the record too."""
        y_true, predicted = record[self.true_column], record[self.predicted_column]
        return Predictions(self, y_true, predicted, weights=record["test_weights"])

    def summary(self, target: Array, weights: Floats | None) -> Floats:
        """All that a guess needs to know of the training rows."""
        raise NotImplementedError

    def baseline_predictions(
        self, summary: Floats, y_true: Array, weights: Floats | None, loss: Loss | None, objective: Objective
    ) -> Predictions:
        """No skill: for every row, the one answer that does best on the training rows.

        A class is chosen by `loss`, or without one by its size. A number is chosen by `objective`.
        """
        raise NotImplementedError

    def original_values(self, target: Array) -> Array:
        """A target or predictions as the user has them, for a function of theirs."""
        return target

    def example_predictions(self) -> Predictions:
        """For trying a metric before any job runs."""
        raise NotImplementedError


def require_finite(output: Floats) -> Floats:
    if not np.isfinite(output).all():
        raise ValueError("the learner's output is not finite")
    return output
