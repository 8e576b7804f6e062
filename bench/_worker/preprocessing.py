"""From raw training rows to what the learner is fitted on: the coding, then one step after another."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bench._arrays import Bools, Ints
from bench._methods.base import InputKind
from bench._methods.cache import Scope
from bench._methods.features import Coding, Features
from bench._methods.foreign import Context
from bench._methods.frames import TrainingLevels
from bench._methods.steps.base import Learned, Rows, Step, Transformation
from bench._methods.steps.on_frames import coded, learn_on_frame
from bench._study.protocol import step_part


class OneClassError(ValueError):
    """The split's fault, and not the learner's."""


@dataclass(frozen=True)
class Training:
    coding: Transformation
    # Features, or a frame.
    data: Any
    # The data set's classes that have a training row; `target` counts among these.
    trained: Ints
    target: Ints

    @classmethod
    def learn(cls, raw: Any, target: Ints, is_categorical: Bools) -> Training:
        coding = (
            Coding.learn(raw, is_categorical) if isinstance(raw, np.ndarray) else TrainingLevels.learn(raw)
        )
        present = np.bincount(target) > 0
        if present.sum() < 2:
            raise OneClassError("the training rows hold only one class")
        return cls(coding, coding.apply(raw), np.flatnonzero(present), (np.cumsum(present) - 1)[target])


class Preprocessed(NamedTuple):
    rows: Rows
    # What the steps do to test rows. A sampler does nothing to them.
    transformations: list[Transformation]
    notes: list[str]


def transformed(data: Any, transformations: list[Transformation]) -> Any:
    for transformation in transformations:
        data = transformation.apply(data)
    return data


def preprocess(
    training: Training,
    steps: Mapping[str, Step],
    values: Mapping[str, Any],
    learner_input: InputKind,
    context_of: Callable[[str], Context],
    shared: Scope,
) -> Preprocessed:
    """A frame stays one for as long as a later step, or the learner, takes frames."""
    rows = Rows(training.data, training.target, shared)
    done: list[Learned] = []
    inputs = [*(step.input for step in steps.values()), learner_input]
    for place, (name, step) in enumerate(steps.items()):
        if _is_frame(rows) and "frame" not in inputs[place:]:
            done.append(coded(rows))
            rows = done[-1].rows
        learn = partial(learn_on_frame, step) if _is_frame(rows) and step.input == "matrix" else step.learn
        done.append(learn(rows, step_part(values, name), context_of(step.id)))
        rows = done[-1].rows
    if _is_frame(rows) and learner_input == "matrix":
        done.append(coded(rows))
        rows = done[-1].rows
    transformations = [each.transformation for each in done if each.transformation is not None]
    return Preprocessed(rows, transformations, [note for each in done for note in each.notes])


def _is_frame(rows: Rows) -> bool:
    return not isinstance(rows.data, Features)
