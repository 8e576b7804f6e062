"""The interface of a pre-processing step."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._methods.base import InputKind, Method, Shape
from bench._methods.cache import Scope
from bench._methods.encoder import Encoder, Frame
from bench._methods.ranges import Range
from bench._methods.third_party import Context


class Transformation(Protocol):
    """What a fitted step does to new rows."""

    def apply(self, rows: Any, /) -> Any:
        """Transform test rows as the training rows were transformed."""


class MatrixTransformation(Transformation, Protocol):
    """A transformation that was learned on a matrix, and can also be applied to a frame."""

    def apply_to_frame(self, frame: Frame, encoder: Encoder) -> Frame:
        """Transform a frame. `encoder` gives the features that the step was fitted on."""


class Rows(NamedTuple):
    """Training rows on their way through the steps."""

    #: Features, or a frame.
    data: Any
    target: Array
    #: The cache for work on exactly these rows and columns.
    shared: Scope
    #: A step need not pass them on: they follow the rows by `StepResult.origins`.
    weights: Floats | None = None

    def transformed(self, name: tuple[Hashable, ...], learn: Callable[[], Transformation]) -> StepResult:
        """Learn and apply a transformation, once for all jobs. `name` is its cache key on these rows."""

        def learn_and_apply() -> tuple[Transformation, Any]:
            transformation = learn()
            return transformation, transformation.apply(self.data)

        shared = self.shared.within(*name)
        transformation, data = shared.get("transformed", learn_and_apply)
        return StepResult(Rows(data, self.target, shared), transformation)


class StepResult(NamedTuple):
    """The result of fitting a step: the new training rows, and what to do to test rows."""

    rows: Rows
    #: None if test rows stay as they are.
    transformation: Transformation | None = None
    #: If rows were dropped or added: each row's index among the given ones, or -1 for a new row.
    origins: Ints | None = None
    #: What the step left undone, for the job's record.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Step(Method):
    """A pre-processing step with its default ranges. `ScikitStep` wraps a user's transformer or sampler."""

    #: The dotted name of the step as an estimator, for use inside another one.
    estimator: str
    #: Each hyperparameter's default range. It is tuned unless it is also in `fixed`, or the study fixes it.
    ranges: Mapping[str, Range] = field(default_factory=dict)
    fixed: Mapping[str, Any] = field(default_factory=dict)
    #: The bounds that a hyperparameter cannot pass, so that a search which ends there is no cause to warn.
    natural_limits: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    input: InputKind = "matrix"
    #: Whether it uses the classes, and so cannot serve regression.
    needs_classes: bool = False
    #: Whether one pass over the rows serves every value of the parameters.
    learns_once: bool = False

    def learn(self, rows: Rows, parameters: Mapping[str, Any], context: Context) -> StepResult:
        """Fit the step on the training rows.

        If it changes the rows or columns, it must give them a new cache scope, named by all that they depend
        on.
        """
        raise NotImplementedError

    def check(self, parameters: Mapping[str, Any]) -> None:
        """Raise ValueError for a value that is out of range."""

    def seconds(self, shape: Shape) -> float:
        """Estimate the cost of one fit."""
        return 2e-8 * shape.entries

    def outcomes(self, shape: Shape, tuned: Collection[str]) -> float:
        """Estimate how many different results a search over these hyperparameters meets, at most."""
        return np.inf if tuned else 1

    def overlap(self, shape: Shape, tuned: Collection[str]) -> float:
        """Estimate the share of those results that the searches of different learners have in common."""
        return 1.0
