"""What a portfolio's members share: their rows, the problem that they solve, and their interface."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
from scipy.special import expit

from bench._arrays import Array, Floats, Ints
from bench._methods.learners.model import RegressionLoss, softmax, stopping_loss
from bench._methods.learners.portfolio.knots import Knots

# The table's own columns; those and the formulas; or those, the formulas and the crosses.
ColumnSet = Literal["own", "formulas", "all"]


class Inputs(NamedTuple):
    """Some rows' features, as rows by columns."""

    #: With NaN for a missing number. A category holds its level's number.
    values: Floats
    #: Each value's position among its column's knots.
    positions: Array

    def take(self, rows: Ints) -> Inputs:
        return Inputs(self.values[rows], self.positions[rows])

    def first_columns(self, count: int) -> Inputs:
        return Inputs(self.values[:, :count], self.positions[:, :count])

    def beside(self, other: Inputs) -> Inputs:
        return Inputs(*(np.hstack(pair) for pair in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Rows:
    """Labelled rows."""

    inputs: Inputs
    target: Array
    #: With a mean near 1.
    weights: Floats

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Ints) -> Rows:
        return Rows(self.inputs.take(rows), self.target[rows], self.weights[rows])

    def first_columns(self, count: int) -> Rows:
        return Rows(self.inputs.first_columns(count), self.target, self.weights)


@dataclass(frozen=True)
class Problem:
    """The kind of target and its loss.

    A model's *scores* are log odds for classes, with one column for two. Its *output* is probabilities, with
    a column for each class, or one column of values.
    """

    #: 0 for regression.
    classes: int
    loss: RegressionLoss

    @property
    def score_count(self) -> int:
        return self.classes if self.classes > 2 else 1

    def outcomes(self, target: Array) -> Floats:
        """Return the target with a column for each score: an indicator of the class, or the value."""
        column = target[:, None]
        return np.asarray(column == np.arange(self.classes) if self.classes > 2 else column, np.float64)

    def means(self, scores: Array) -> Array:
        """Apply the inverse link, which gives the expected `outcomes`."""
        if self.classes:
            return softmax(scores) if self.classes > 2 else np.asarray(expit(scores))
        return np.exp(scores.clip(max=20)) if self.loss == "poisson" else scores

    def constant_scores(self, rows: Rows) -> Floats:
        """Return the scores whose `means` are the mean outcomes of these rows."""
        means = np.asarray(rows.weights @ self.outcomes(rows.target) / rows.weights.sum())
        if not self.classes and self.loss != "poisson":
            return means
        return np.asarray(np.log(means + 1e-5) - (np.log(1 - means + 1e-5) if self.classes == 2 else 0))

    def output(self, means: Array) -> Floats:
        return np.asarray(np.hstack([1 - means, means]) if self.classes == 2 else means, np.float64)

    def gradients(self, means: Array, outcomes: Array) -> Array:
        """Differentiate each row's loss by its scores."""
        errors = means - outcomes
        if isinstance(self.loss, float):
            return np.asarray(np.sign(errors) + (1 - 2 * self.loss))
        return np.asarray(np.sign(errors) if self.loss == "absolute" else errors)

    def loss_on(self, target: Array, weights: Floats) -> Callable[[Array], float]:
        """Return the mean loss of these rows, as a function of their `means`."""
        loss = stopping_loss(target, weights, self.classes, self.loss)
        return lambda means: loss(self.output(means))


class Predictor(Protocol):
    def predict(self, inputs: Inputs) -> Floats:
        """Return the expected outcomes."""


class Fit(NamedTuple):
    """A member's model of one fold, or of all rows."""

    predictor: Predictor
    #: What a later fit starts from, such as the best number of steps.
    settings: Floats
    #: Its prediction of the validation rows.
    validation_means: Floats | None = None


class Job(NamedTuple):
    """What one fit of a member is given."""

    problem: Problem
    knots: Sequence[Knots]
    train: Rows
    #: None in a fit on all rows.
    validation: Rows | None
    #: The `settings` of the member's earlier fits.
    earlier: Sequence[Floats]
    seed: int
    cores: int


@dataclass(frozen=True, kw_only=True)
class Member:
    """A kind of model with fixed hyperparameters."""

    name: str
    columns: ColumnSet
    #: How many models are fitted on all rows at the end.
    refits: int = 1

    def keeps_folds(self, fits: Sequence[Fit]) -> bool:
        """Whether these models of the folds are averaged with those of all rows."""
        return False

    def needs_link(self, problem: Problem) -> bool:
        """Whether it minimises another loss than the problem's, so that its predictions must be adapted."""
        return False

    def fit(self, job: Job) -> Fit:
        raise NotImplementedError
