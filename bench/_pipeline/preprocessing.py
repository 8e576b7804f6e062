"""From raw training rows to what the learner is fitted on: the encoder, then one step after another."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bench._arrays import Array, Floats
from bench._datasets.table_rows import TableRows
from bench._limits import MAX_LEVELS
from bench._methods.base import InputKind
from bench._methods.cache import Scope
from bench._methods.encoder import Encoder
from bench._methods.features import Features
from bench._methods.steps.base import Rows, Step, StepResult, Transformation
from bench._methods.steps.on_frames import coded, learn_on_frame
from bench._methods.third_party import Context
from bench._study.protocol import NONE, Pipeline, step_part
from bench._task.base import Task


@dataclass(frozen=True)
class Training:
    """Training rows after the encoder, and before any step."""

    encoder: Encoder
    # Features, or a frame.
    data: Any
    # As a model of these rows knows it. `target` is in its terms.
    task: Task
    target: Array
    weights: Floats | None

    @classmethod
    def learn(
        cls, raw: TableRows, target: Array, weights: Floats | None, task: Task, pipeline: Pipeline
    ) -> Training:
        if takes_table_rows(pipeline):
            encoder = Encoder("table", None, {})
        elif pipeline.reads_frames:
            encoder = Encoder.to_frame(raw.frame)
        else:
            encoder = Encoder.of_values(
                raw.values,
                np.array([levels is not None for levels in raw.table.levels]),
                None if pipeline.takes_sparse else MAX_LEVELS,
            )
        return cls(encoder, encoded(encoder, raw), *task.for_training(target), weights)


def encoded(encoder: Encoder, raw: TableRows) -> Any:
    if encoder.form == "table":
        return raw
    return encoder.apply(raw.values if encoder.columns is None else raw.frame)


def takes_table_rows(pipeline: Pipeline) -> bool:
    """Whether the learner gets the table's own rows. Without steps, ours need no data frame in between."""
    return pipeline.input == "frame" and pipeline.variant == NONE and pipeline.learner().takes_table_rows


def prepared_for(pipeline: Pipeline, raw: TableRows) -> TableRows:
    """Make the form of the rows that the pipeline reads, so that making it is not timed."""
    getattr(raw, "frame" if pipeline.reads_frames and not takes_table_rows(pipeline) else "values")
    return raw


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
    """Fit the steps in turn.

    A frame stays one for as long as a later step, or the learner, takes frames.
    """
    rows = Rows(training.data, training.target, shared)
    done: list[StepResult] = []
    weights = training.weights
    inputs = [*(step.input for step in steps.values()), learner_input]
    for position, (name, step) in enumerate(steps.items()):
        if _is_frame(rows) and "frame" not in inputs[position:]:
            done.append(coded(rows))
            rows = done[-1].rows
        learn = partial(learn_on_frame, step) if _is_frame(rows) and step.input == "matrix" else step.learn
        done.append(learn(rows, step_part(values, name), context_of(step.id)))
        weights = None if weights is None else _weights_after(done[-1], rows.target, weights)
        rows = done[-1].rows
    if _is_frame(rows) and learner_input == "matrix":
        done.append(coded(rows))
        rows = done[-1].rows
    transformations = [each.transformation for each in done if each.transformation is not None]
    rows = rows if weights is None else rows._replace(weights=weights)
    return Preprocessed(rows, transformations, [note for each in done for note in each.notes])


def _weights_after(step: StepResult, target: Array, weights: Floats) -> Floats:
    """Carry row weights through a step. A synthetic row gets the mean weight of its class."""
    if step.origins is None and np.array_equal(step.rows.target, target):
        return weights
    classes, class_of_row = np.unique(target, return_inverse=True)
    of_class = (np.bincount(class_of_row, weights) / np.bincount(class_of_row))[
        np.searchsorted(classes, step.rows.target)
    ]
    return of_class if step.origins is None else np.where(step.origins >= 0, weights[step.origins], of_class)


def _is_frame(rows: Rows) -> bool:
    return not isinstance(rows.data, Features)
