"""One data set and outer split, with the work that its jobs share."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bench._arrays import Ints
from bench._datasets.table import Table
from bench._methods.cache import Scope
from bench._methods.foreign import Context
from bench._study.identity import method_seed
from bench._study.splits import inner_folds, outer_split
from bench._task import task_of
from bench._worker.orders import Plan, TableView


@dataclass
class Cell:
    plan: Plan
    table: Table
    iteration: int
    shared: Scope
    view: TableView = field(default_factory=TableView)
    # Training and test rows, if they are not those of the study's split.
    split: tuple[Ints, Ints] | None = None

    def __post_init__(self) -> None:
        plan = self.plan
        self.train_rows, self.test_rows = self.split or outer_split(
            self.table, plan.resampling, plan.seed, self.iteration
        )
        self.task = task_of(self.table.classes, self.view.positive)
        self.is_categorical = np.array([levels is not None for levels in self.table.levels])

    def inner_folds(self, count: int) -> list[tuple[Ints, Ints]]:
        plan, target = self.plan, self.table.target
        folds = inner_folds(self.table, plan.resampling, self.train_rows, count, plan.seed, self.iteration)
        if plan.resampling.kind == "time":
            # A rare class may first appear after the earliest folds, and the later ones still tell.
            return [(train, test) for train, test in folds if len(np.unique(target[train])) > 1]
        return folds

    def seed(self, fold: int | None, user: str) -> int:
        return method_seed(self.plan.seed, self.iteration, fold, user)

    def context(self, fold: int, user: str, trained: Ints, cores: int) -> Context:
        return Context(self.seed(fold, user), cores, self.table.classes, tuple(trained.tolist()))

    def raw(self, rows: Ints, *, as_frame: bool) -> Any:
        """The rows before anything is learned from them: a frame, or the table's cells."""
        return self._frame.iloc[rows].reset_index(drop=True) if as_frame else self.table.values[rows]

    @cached_property
    def _frame(self) -> Any:
        from bench._datasets.frames import to_frame

        return to_frame(self.table, self.view.column_types)
