"""The interface of a task, and the predictions that metrics score."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._settings import TaskName

# The loss that a regressor minimises. `relative` is the absolute error as a share of the true value, and
# `log` the squared error of log(1 + value).
NamedObjective = Literal["squared", "absolute", "relative", "log", "poisson"]
# A number stands for the pinball loss of that quantile.
Objective = NamedObjective | float


@dataclass(frozen=True)
class Predictions:
    """A learner's predictions for some rows, with the true values. A class is its index in the labels."""

    task: Task
    y_true: Array
    y_pred: Array
    #: Rows by all classes of the data set.
    probabilities: Floats | None = None
    decision_values: Floats | None = None
    #: Sample weights, or None if all rows count alike.
    weights: Floats | None = None

    def take(self, rows: Array) -> Predictions:
        """Select rows, by indices or a mask."""
        arrays = (self.y_true, self.y_pred, self.probabilities, self.decision_values, self.weights)
        selected: list[Any] = [None if array is None else array[rows] for array in arrays]
        return Predictions(self.task, *selected)

    def with_y_pred(self, y_pred: Array) -> Predictions:
        return replace(self, y_pred=y_pred)

    def with_decision_values(self, decision_values: Floats) -> Predictions:
        return replace(self, decision_values=decision_values)

    def mean(self, per_row: Array) -> float:
        """Average a value over the rows, by their weights."""
        if self.weights is None:
            return float(per_row.mean())
        return float(self.weights @ per_row / self.weights.sum())

    @property
    def ranking(self) -> Floats | None:
        """The scores that AUC ranks by: the decision values, or else the probabilities."""
        return self.probabilities if self.decision_values is None else self.decision_values

    @cached_property
    def true_counts(self) -> Array:
        """The weighted number of rows in each class."""
        return np.bincount(self.y_true, self.weights, len(self.task.labels))

    @cached_property
    def predicted_counts(self) -> Array:
        """The weighted number of rows predicted as each class."""
        return np.bincount(self.y_pred, self.weights, len(self.task.labels))

    @cached_property
    def correct_counts(self) -> Array:
        """The weighted number of correctly predicted rows in each class."""
        is_correct = self.y_true == self.y_pred
        weights = None if self.weights is None else self.weights[is_correct]
        return np.bincount(self.y_true[is_correct], weights, len(self.task.labels))


# A metric as a loss, where lower is better. It gives None where the rows leave the metric undefined.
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
    #: The metric of a study that names none, and the one that scores a whole output.
    default_metric: ClassVar[str]
    output_metric: ClassVar[str]
    #: Whether the target has a unit, so that scores on two data sets may not be comparable.
    has_unit: ClassVar[bool]
    #: The columns of a record that hold y_true, y_pred and the output.
    true_column: ClassVar[str]
    predicted_column: ClassVar[str]
    output_column: ClassVar[str]

    #: The data set's classes, sorted as text, and the index of the positive class.
    labels: tuple[str, ...] = ()
    positive: int | None = None

    def strata(self, target: Array) -> Ints:
        """Return each row's stratum, for stratified splits."""
        raise NotImplementedError

    def for_training(self, target: Array) -> tuple[Task, Array]:
        """Return the task as a model of these training rows sees it, and their encoded target."""
        return self, target

    @property
    def trained(self) -> tuple[int, ...]:
        """After `for_training`: the indices of the classes that have a training row."""
        return ()

    def coded(self, y_true: Array) -> Array:
        """Encode the target of other rows as that of the training rows was encoded."""
        raise NotImplementedError

    def decoded(self, predicted: Array) -> Array:
        """Convert a model's predictions back to the data set's classes or unit."""
        raise NotImplementedError

    def decoded_output(self, output: Floats) -> Floats:
        """Convert a model's output back to the data set's classes or unit."""
        raise NotImplementedError

    def predictions(self, y_true: Array, output: Floats, weights: Floats | None = None) -> Predictions:
        """Build predictions from a decoded output."""
        raise NotImplementedError

    def to_record(self, predictions: Predictions) -> dict[str, Array | None]:
        """Convert predictions to the columns of a record."""
        raise NotImplementedError

    def from_record(self, record: Mapping[str, Any]) -> Predictions:
        """Restore predictions, with the test rows' weights, from a record. The inverse of `to_record`."""
        y_true, y_pred = record[self.true_column], record[self.predicted_column]
        return Predictions(self, y_true, y_pred, weights=record["test_weights"])

    def summary(self, target: Array, weights: Floats | None, objective: Objective | None = None) -> Floats:
        """Summarise the training target with the statistics that `baseline_predictions` needs."""
        raise NotImplementedError

    def baseline_predictions(
        self, summary: Floats, y_true: Array, weights: Floats | None, loss: Loss | None, objective: Objective
    ) -> Predictions:
        """Predict for every row the constant that does best on the training rows.

        The class is the one with the lowest `loss`, or without a loss the majority class. For regression, the
        constant minimises `objective`.
        """
        raise NotImplementedError

    def original_values(self, target: Array) -> Array:
        """Convert a target or predictions to the user's own labels, for a custom metric."""
        return target

    def example_predictions(self) -> Predictions:
        """Return random predictions, for trying out a metric before any job runs."""
        raise NotImplementedError


def require_finite(output: Floats) -> Floats:
    """Return a model's output, or raise ValueError if it holds NaN or infinity."""
    if not np.isfinite(output).all():
        raise ValueError("the learner's output is not finite")
    return output
