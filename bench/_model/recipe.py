"""Tuning and fitting a study's pipeline as a job does, but on all rows, here and without the home."""

from __future__ import annotations

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bench._arrays import Array, Ints
from bench._datasets.row_reader import RowReader
from bench._datasets.table import Table
from bench._formats.options import DateOrder, Duplicates, ReadOptions
from bench._methods.cache import Cache, Scope
from bench._pipeline.split_context import SplitContext
from bench._study.protocol import Pipeline
from bench._study.resampling import Resampling
from bench._study.splits import all_rows
from bench._study.user_code import UserCode


@dataclass(frozen=True, eq=False, repr=False)
class Recipe:
    """All that a model needs to be fitted again, and to read new rows."""

    study: str
    definition: str
    dataset: str
    learner: str
    pipeline: Pipeline
    seed: int
    resampling: Resampling
    code: UserCode
    columns: RowReader
    # The classes as the table spells them, and in that order as the user has them.
    classes: tuple[str, ...]
    labels: Array
    positive: str | None
    duplicates: Duplicates
    date_order: DateOrder | None
    # The column of the rows' weights.
    weights: str | None = None

    @property
    def label_order(self) -> Ints:
        """scikit-learn expects sorted labels, and 10 sorts before 9 only as text."""
        return np.argsort(self.labels)

    def with_rows(self, X: Any, target: Array) -> tuple[Recipe, Table]:
        """For a model's `fit(X, y)`: the recipe with any levels that these rows add, and their table."""
        reading = ReadOptions(duplicates=self.duplicates, date_order=self.date_order, weights=self.weights)
        table = self.columns.training_table(X, target, self.classes, self.resampling.requirements, reading)
        return replace(self, columns=RowReader.of(table)), table

    @contextmanager
    def context(self, table: Table, split: int) -> Iterator[SplitContext]:
        """Set up training on all rows.

        The seeds are that split's, so its training rows give its job's model.
        """
        rows = all_rows(table, self.resampling)
        with self.code.activated(), threadpool_limits(self.pipeline.cores), _keeping_global_generators():
            yield SplitContext(
                replace(table, schema=self.columns.schema),
                self.resampling,
                self.seed,
                split,
                Scope(Cache()),
                self.positive,
                (rows, rows[:0]),
            )

    def __repr__(self) -> str:
        variant = "" if self.pipeline.variant == "none" else f" ({self.pipeline.variant})"
        return f"{self.learner}{variant} on {self.dataset}, from study {self.study}"


@contextmanager
def _keeping_global_generators() -> Iterator[None]:
    """A fit seeds them, and the caller's own random numbers must not start over."""
    of_numpy, of_python = np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        np.random.set_state(of_numpy)
        random.setstate(of_python)
