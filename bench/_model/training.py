"""Tuning and fitting as a job does, but on all rows and in this process."""

from __future__ import annotations

import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from threadpoolctl import threadpool_limits

from bench._arrays import Floats, Ints
from bench._datasets.column_types import ColumnType
from bench._datasets.frames import to_frame
from bench._datasets.table import Table
from bench._methods.cache import Cache, Scope
from bench._model.recipe import Recipe
from bench._study.splits import all_rows
from bench._worker.cell import Cell
from bench._worker.fitting import Fitted, Fitter
from bench._worker.orders import TableView
from bench._worker.tuning import tune


@dataclass(frozen=True)
class Trained:
    fitted: Fitted
    # None if the pipeline takes a matrix.
    column_types: tuple[ColumnType, ...] | None
    parameters: dict[str, Any]
    has_probabilities: bool
    # scikit-learn's setting at the time of the fit, which the process that predicts may not share.
    transform_output: str

    def predict(self, table: Table) -> Ints:
        with config_context(transform_output=self.transform_output):
            return self.fitted.predict(self._raw(table))

    def probabilities(self, table: Table) -> Floats:
        with config_context(transform_output=self.transform_output):
            return np.asarray(self.fitted.class_scores(self._raw(table))[0])

    def _raw(self, table: Table) -> Any:
        return table.values if self.column_types is None else to_frame(table, self.column_types)


def train(recipe: Recipe, table: Table, split: int) -> Trained:
    """With the seeds of that split, so that its training rows give its job's model."""
    plan, [pipeline] = recipe.plan, recipe.plan.pipelines
    rows = all_rows(table, plan.resampling)
    view = TableView(column_types=recipe.columns.types, positive=recipe.positive)
    cell = Cell(plan, table, split, Scope(Cache()), view, (rows, rows[:0]))
    with threadpool_limits(pipeline.cores), _keeping_global_generators():
        # The search tries bad points on purpose, so only the final fit's warnings mean anything.
        with warnings.catch_warnings(action="ignore"):
            tuned = tune(cell, pipeline)
        fitted = Fitter(cell, pipeline, tuned.chosen).fit()
        fitted.calibrate()
        probabilities, _ = fitted.class_scores(cell.raw(rows[:2], as_frame=pipeline.reads_frames))
    for warning in tuned.warnings:
        warnings.warn(warning, stacklevel=2)
    column_types = recipe.columns.types if pipeline.reads_frames else None
    return Trained(
        fitted,
        column_types,
        pipeline.fixed | tuned.chosen,
        probabilities is not None,
        get_config()["transform_output"],
    )


@contextmanager
def _keeping_global_generators() -> Iterator[None]:
    """A fit seeds them, and the caller's own random numbers must not start over."""
    of_numpy, of_python = np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        np.random.set_state(of_numpy)
        random.setstate(of_python)
