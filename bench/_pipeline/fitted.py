"""A fitted pipeline: what a job scores, and what `fit` saves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bench._arrays import Array, Floats
from bench._methods.cache import Scope
from bench._methods.encoder import Encoder
from bench._methods.learners.model import Model
from bench._methods.steps.base import Rows, Transformation
from bench._pipeline.cell import Cell, RawRows
from bench._pipeline.preprocessing import Training, encoded, preprocess, transformed
from bench._study.identity import OUTER_FOLD, seeded_as
from bench._study.protocol import Pipeline, learner_part
from bench._study.variants import AUTO
from bench._task.base import Predictions, Task


@dataclass
class FittedPipeline:
    """It takes raw rows, and answers in the data set's terms."""

    task: Task
    encoder: Encoder
    steps: list[Transformation]
    model: Model
    #: What the steps left undone.
    notes: list[str] = field(default_factory=list)
    #: What the model was fitted on, until it is finished.
    rows: Rows | None = None

    def predict(self, raw: RawRows) -> Array:
        """This is what `predict_seconds` measures."""
        return self.task.decoded(self.model._predict(self._input(raw)))

    def finish(self) -> None:
        """Must come before `output` and `predictions`. It is no part of the training time."""
        if self.rows is not None:
            self.model._finish(self.rows.data, self.rows.target, len(self.task.trained))
            self.rows = None

    def output(self, raw: RawRows) -> Floats | None:
        return self._decoded(self.model._output(self._input(raw)))

    def predictions(self, raw: RawRows, truth: Array, weights: Floats | None) -> Predictions:
        data = self._input(raw)
        output, values = (
            self._decoded(self.model._output(data)),
            self._decoded(self.model._decision_values(data)),
        )
        if output is not None and type(self.model)._predict is Model._predict:
            return self.task.predictions(truth, output, weights)
        predicted = self.task.decoded(self.model._predict(data))
        return Predictions(self.task, truth, predicted, output, values, weights)

    def _input(self, raw: RawRows) -> Any:
        return transformed(encoded(self.encoder, raw), self.steps)

    def _decoded(self, output: Floats | None) -> Floats | None:
        return None if output is None else self.task.decoded_output(output)


class Fitter:
    """The final fit, at the parameters that tuning chose."""

    def __init__(self, cell: Cell, pipeline: Pipeline, chosen: Mapping[str, Any]) -> None:
        self._cell, self._pipeline, self._values = cell, pipeline, pipeline.fixed | dict(chosen)
        variant = self._values.pop("variant") if pipeline.variant == AUTO else pipeline.variant
        self._learner, self._steps = pipeline.learner(), pipeline.steps(variant)
        self._seeded_as = seeded_as(pipeline)
        self._raw, self._truth = cell.raw.take(cell.train_rows).ready(pipeline), cell.truth(cell.train_rows)

    def fit(self) -> FittedPipeline:
        """From the raw training rows, with nothing shared: this is what `train_seconds` measures."""
        cell, pipeline = self._cell, self._pipeline
        training = Training.learn(self._raw, *self._truth, cell.task, pipeline)
        task = training.task
        steps = preprocess(
            training,
            self._steps,
            self._values,
            pipeline.input,
            lambda step: cell.context(OUTER_FOLD, step, task, 1),
            Scope(),
        )
        context, rows = cell.context(OUTER_FOLD, self._seeded_as, task, pipeline.cores), steps.rows
        model = self._learner.model(learner_part(self._values), context)
        model._fit(rows.data, rows.target, len(task.trained), rows.weights)
        return FittedPipeline(task, training.encoder, steps.transformations, model, steps.notes, rows)
