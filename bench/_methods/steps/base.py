"""What a pre-processing step is."""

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
    def apply(self, rows: Any, /) -> Any:
        """Treat test rows as the training rows were treated."""


class MatrixTransformation(Transformation, Protocol):
    def apply_to_frame(self, frame: Frame, encoder: Encoder) -> Frame:
        """The same for a learner that takes frames. `encoder` gives the features that the step saw."""


class Rows(NamedTuple):
    """Training rows on their way through the steps."""

    #: Features, or a frame.
    data: Any
    target: Array
    #: For work on exactly these rows and columns.
    shared: Scope
    #: A step need not pass them on: they follow the rows by `StepResult.origins`.
    weights: Floats | None = None

    def transformed(self, name: tuple[Hashable, ...], learn: Callable[[], Transformation]) -> StepResult:
        """Learn a transformation once for all jobs. `name` tells it from any other on these rows."""

        def learn_and_apply() -> tuple[Transformation, Any]:
            transformation = learn()
            return transformation, transformation.apply(self.data)

        shared = self.shared.within(*name)
        transformation, data = shared.get("transformed", learn_and_apply)
        return StepResult(Rows(data, self.target, shared), transformation)


class StepResult(NamedTuple):
    """What a step made of the training rows."""

    rows: Rows
    #: None if test rows stay as they are.
    transformation: Transformation | None = None
    #: If rows were dropped or added: each row's place among the given ones, or -1 for a new row.
    origins: Ints | None = None
    #: What the step left undone, for the job's record.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Step(Method):
    """A user's transformer or sampler becomes one as a ScikitStep."""

    #: The dotted name of the step as an estimator, for use inside another one.
    estimator: str
    #: Each parameter's usual range. It is tuned unless it is also among `fixed`, or the study fixes it.
    ranges: Mapping[str, Range] = field(default_factory=dict)
    fixed: Mapping[str, Any] = field(default_factory=dict)
    #: The ends beyond which a parameter cannot go, so that a search which ends there is no cause to warn.
    natural_limits: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    input: InputKind = "matrix"
    #: Whether it goes by the classes, and so cannot serve a target of numbers.
    needs_classes: bool = False
    #: Whether one pass over the rows serves every value of the parameters.
    learns_once: bool = False

    def learn(self, rows: Rows, parameters: Mapping[str, Any], context: Context) -> StepResult:
        """Other rows or columns need another scope, named by all that they depend on."""
        raise NotImplementedError

    def check(self, parameters: Mapping[str, Any]) -> None:
        """Raise ValueError for a value that is out of range."""

    def seconds(self, shape: Shape) -> float:
        """The cost of learning once."""
        return 2e-8 * shape.entries

    def outcomes(self, shape: Shape, tuned: Collection[str]) -> float:
        """How many different results a search over these parameters meets, at most."""
        return np.inf if tuned else 1

    def overlap(self, shape: Shape, tuned: Collection[str]) -> float:
        """From 0 to 1: how far the searches of different learners meet the same results."""
        return 1.0
