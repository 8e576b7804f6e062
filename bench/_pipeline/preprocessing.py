"""From raw training rows to what the learner is fitted on: the encoder, then one step after another."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bench._arrays import Array, Floats
from bench._datasets.table_rows import TableRows
from bench._features.base import Form
from bench._features.encoder import FeatureEncoder
from bench._limits import MAX_LEVELS
from bench._methods.base import InputKind
from bench._methods.cache import Scope
from bench._methods.encoder import Encoder
from bench._methods.features import Features
from bench._methods.steps.base import Rows, Step, StepResult, Transformation
from bench._methods.steps.on_frames import coded, learn_on_frame
from bench._methods.third_party import Context
from bench._pipeline.split_context import SplitContext
from bench._study.protocol import NONE, Pipeline, step_part
from bench._task.base import Task


class FeatureStage(NamedTuple):
    """Learned encodings, which an ensemble's members share, and the form in which one learner takes them."""

    encoder: FeatureEncoder
    form: Form


@dataclass(frozen=True)
class Training:
    """Training rows after the encoder, and before any step."""

    features: FeatureStage | None
    encoder: Encoder
    # Features, or a frame.
    data: Any
    # As a model of these rows knows it. `target` is in its terms.
    task: Task
    target: Array
    weights: Floats | None

    @classmethod
    def learn(
        cls, split: SplitContext, raw: TableRows, fold: int, pipeline: Pipeline, shared: Scope
    ) -> Training:
        """`raw` are some rows of the split's table. Pipelines with one `shared` learn their features once."""
        assert raw.part_of is not None
        rows, features = raw.part_of[1], None
        if makes_features(pipeline, raw):
            learned, made = shared.get("features", lambda: split.learn_features(rows, fold))
            features = FeatureStage(learned, _form_for(pipeline))
            raw = learned.joined(raw, made, features.form)
        if takes_table_rows(pipeline):
            encoder = Encoder("table", None, {})
        elif pipeline.reads_frames:
            encoder = Encoder.to_frame(raw.frame[_frame_columns(pipeline, raw)])
        else:
            encoder = Encoder.of_values(
                raw.values,
                np.array([levels is not None for levels in raw.table.levels]),
                None if pipeline.takes_sparse else MAX_LEVELS,
            )
        target, weights = split.targets(rows)
        return cls(features, encoder, encoded(None, encoder, raw), *split.task.for_training(target), weights)


def input_form(pipeline: Pipeline, raw: TableRows) -> tuple[Hashable, ...]:
    """Identify what `Training.learn` makes of a table for this pipeline."""
    columns = len(_frame_columns(pipeline, raw))
    return pipeline.reads_frames, _form_for(pipeline), makes_features(pipeline, raw), columns


def makes_features(pipeline: Pipeline, raw: TableRows) -> bool:
    return bool(raw.table.schema.encodings) and pipeline.takes_made_features


def _form_for(pipeline: Pipeline) -> Form:
    if takes_table_rows(pipeline):
        return "trees"
    return "sparse" if pipeline.takes_sparse else "dense"


def _frame_columns(pipeline: Pipeline, raw: TableRows) -> list[str]:
    asked = pipeline.learner().needed_columns(pipeline.fixed)
    return [each.name for each in raw.table.schema.inputs if each.is_in_frames or each.name in asked]


def encoded(features: FeatureStage | None, encoder: Encoder, raw: TableRows) -> Any:
    """Take rows that were not trained on through the features and the encoder."""
    if features is not None:
        raw = features.encoder.apply(raw, features.form)
    if encoder.form == "table":
        return raw
    if encoder.columns is None:
        return encoder.apply(raw.values)
    return encoder.apply(
        raw.frame if raw.frame.shape[1] == len(encoder.columns) else raw.frame[encoder.columns]
    )


def takes_table_rows(pipeline: Pipeline) -> bool:
    """Whether the learner gets the table's own rows. Without steps, ours need no data frame in between."""
    return pipeline.input == "frame" and pipeline.variant == NONE and pipeline.learner().takes_table_rows


def prepared_for(pipeline: Pipeline, raw: TableRows) -> TableRows:
    """Make the form of the rows that the pipeline reads, so that making it is not timed."""
    takes_frame = pipeline.reads_frames and not (takes_table_rows(pipeline) or makes_features(pipeline, raw))
    getattr(raw, "frame" if takes_frame else "values")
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
