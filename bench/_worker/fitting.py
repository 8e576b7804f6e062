"""The final fit of a pipeline, and its answers for new rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.cache import Scope
from bench._methods.learners.model import Model
from bench._methods.steps.base import Rows, Transformation
from bench._study.identity import OUTER_FOLD, seeded_as
from bench._study.protocol import Pipeline, learner_part
from bench._study.variants import AUTO
from bench._task.base import require_finite
from bench._worker.cell import Cell
from bench._worker.preprocessing import Training, preprocess, transformed


@dataclass
class Fitted:
    """It takes raw rows, as `Cell.raw` gives them, and counts classes as the data set does."""

    # The coding, then the steps.
    transformations: list[Transformation]
    model: Model
    trained: Ints
    classes: int
    notes: list[str]
    # What the model was fitted on, until it is calibrated.
    rows: Rows | None

    def predict(self, raw: Any) -> Ints:
        return self.trained[self.model._predict(transformed(raw, self.transformations))]

    def calibrate(self) -> None:
        """Must come before `class_scores`. It is no part of the training time."""
        if self.rows is not None:
            self.model._finish(self.rows.data, self.rows.target, len(self.trained))
            self.rows = None

    def class_scores(self, raw: Any) -> tuple[Floats | None, Floats | None]:
        """Probabilities and decision values, each None if the learner has none."""
        data = transformed(raw, self.transformations)
        probabilities, values = (
            None if scores is None else self._widened(scores)
            for scores in (self.model._output(data), self.model._decision_values(data))
        )
        return probabilities, values

    def _widened(self, scores: Floats) -> Floats:
        full = np.zeros((len(scores), self.classes))
        full[:, self.trained] = require_finite(scores)
        return full


class Fitter:
    def __init__(self, cell: Cell, pipeline: Pipeline, chosen: Mapping[str, Any]) -> None:
        self._cell, self._pipeline, self._values = cell, pipeline, pipeline.fixed | dict(chosen)
        variant = self._values.pop("variant") if pipeline.variant == AUTO else pipeline.variant
        self._learner, self._steps, self._seeded_as = (
            pipeline.learner(),
            pipeline.steps(variant),
            seeded_as(pipeline),
        )
        self._raw = cell.raw(cell.train_rows, as_frame=pipeline.reads_frames)
        self._target = cell.table.target[cell.train_rows]

    def fit(self) -> Fitted:
        """From the raw training rows, with nothing shared: this is what `train_seconds` measures."""
        cell, pipeline = self._cell, self._pipeline
        training = Training.learn(self._raw, self._target, cell.is_categorical)
        trained = training.trained
        steps = preprocess(
            training,
            self._steps,
            self._values,
            pipeline.input,
            lambda step: cell.context(OUTER_FOLD, step, trained, 1),
            Scope(),
        )
        context = cell.context(OUTER_FOLD, self._seeded_as, trained, pipeline.cores)
        model = self._learner.model(learner_part(self._values), context)
        model._fit(steps.rows.data, steps.rows.target, len(trained))
        transformations = [training.coding, *steps.transformations]
        return Fitted(transformations, model, trained, len(cell.table.classes), steps.notes, steps.rows)
