"""A fitted pipeline: what a job scores, what `fit` saves, and what an ensemble holds several of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bench._arrays import Array, Floats
from bench._datasets.table_rows import TableRows
from bench._methods import registry
from bench._methods.cache import Scope
from bench._methods.encoder import Encoder
from bench._methods.learners.model import Model
from bench._methods.steps.base import Rows, Transformation
from bench._pipeline.preprocessing import (
    FeatureStage,
    Training,
    encoded,
    preprocess,
    transformed,
)
from bench._pipeline.split_context import SplitContext, StudySplitter
from bench._pipeline.thresholds import Decision
from bench._study.identity import OUTER_FOLD, seeded_as
from bench._study.protocol import AUTO, Pipeline, learner_part
from bench._task.base import Predictions, Task


@dataclass
class FittedPipeline:
    """An encoder, steps, a model and a decision rule. It predicts raw rows, in the data set's terms."""

    task: Task
    #: None for an ensemble, whose members each have their own.
    encoder: Encoder | None
    steps: list[Transformation]
    model: Model
    decision: Decision = field(default_factory=Decision)
    #: What the steps left undone.
    notes: list[str] = field(default_factory=list)
    #: What the model was fitted on, until it is finished.
    rows: Rows | None = None
    #: What comes before the encoder, if the table has dates, text, codes or large categories.
    features: FeatureStage | None = None

    @property
    def builds_frames(self) -> bool:
        if isinstance(self.model, _Mixture):
            return any(member.builds_frames for member, _ in self.model.members)
        return self.encoder is not None and self.encoder.columns is not None

    def finish(self) -> FittedPipeline:
        """Complete the fit before any prediction, with the work that does not count as training time."""
        if self.rows is not None:
            self.model._finish(self.rows.data, self.rows.target, len(self.task.trained))
            self.rows = None
        return self

    def predict(self, raw: TableRows) -> Array:
        """Predict classes or numbers. This is what `predict_seconds` measures."""
        if self.decision.sets_classes:
            return self.decision.classes(np.asarray(self.output(raw)))
        return self.task.decoded(self.model._predict(self._input(raw)))

    def output(self, raw: TableRows) -> Floats | None:
        """Predict calibrated probabilities, or numbers as one column.

        None if the model gives only classes.
        """
        return self._output(self._input(raw))

    def predictions(self, raw: TableRows, y_true: Array, weights: Floats | None) -> Predictions:
        """Collect all that a metric may need of these rows."""
        data = self._input(raw)
        output, decision = self._output(data), self.decision
        if output is None:
            return Predictions(
                self.task, y_true, self.task.decoded(self.model._predict(data)), weights=weights
            )
        predictions = self.task.predictions(y_true, output, weights)
        if decision.sets_classes:
            predictions = predictions.with_y_pred(decision.classes(output))
        elif decision.calibration is not None or type(self.model)._predict is not Model._predict:
            predictions = predictions.with_y_pred(self.task.decoded(self.model._predict(data)))
        values = self.model._decision_values(data)
        return (
            predictions
            if values is None
            else predictions.with_decision_values(self.task.decoded_output(values))
        )

    def _input(self, raw: TableRows) -> Any:
        if self.encoder is None:
            return raw
        return transformed(encoded(self.features, self.encoder, raw), self.steps)

    def _output(self, data: Any) -> Floats | None:
        output = self.model._output(data)
        return None if output is None else self.decision.calibrated(self.task.decoded_output(output))


@dataclass
class _Mixture(Model):
    """An ensemble's model: the weighted mean of its members' output."""

    members: list[tuple[FittedPipeline, float]]
    #: The columns of the members' output that a model gives.
    columns: list[int]

    def _output(self, features: Any) -> Floats:
        rows = replace(features, memo={})
        mixed = sum(weight * np.asarray(member.output(rows)) for member, weight in self.members)
        return np.asarray(mixed)[:, self.columns]


def fit_learner(
    split: SplitContext, pipeline: Pipeline, raw: TableRows, chosen: Mapping[str, Any], shared: Scope
) -> FittedPipeline:
    """Fit one learner, after its features and steps, on the split's training rows `raw`."""
    values, learner = pipeline.fixed | dict(chosen), pipeline.learner()
    training = Training.learn(split, raw, OUTER_FOLD, pipeline, shared)
    task = training.task
    if pipeline.builtin == registry.FITTED_MODEL:
        # It may know a class that these training rows have lost.
        task, _ = split.task.for_training(split.table.target)
    steps = preprocess(
        training,
        pipeline.steps(values.pop("variant") if pipeline.variant == AUTO else pipeline.variant),
        values,
        pipeline.input,
        lambda step: split.context(OUTER_FOLD, step, task, 1, pipeline.objective),
        Scope(),
    )
    context = split.context(OUTER_FOLD, seeded_as(pipeline), task, pipeline.cores, pipeline.objective)
    if learner.validates_itself:
        made = training.features.encoder.made_count(training.features.form) if training.features else 0
        context = replace(context, splitter=StudySplitter(split), made_features=made)
    rows = steps.rows
    model = learner.model(learner_part(values), context)
    model._fit(rows.data, rows.target, len(task.trained), rows.weights)
    return FittedPipeline(
        task, training.encoder, steps.transformations, model, Decision(), steps.notes, rows, training.features
    )
