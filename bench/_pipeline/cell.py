"""One data set and outer split, with the work that its jobs share."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._datasets.column_types import ColumnType
from bench._datasets.table import Table
from bench._methods.cache import Scope
from bench._methods.encoder import Frame
from bench._methods.foreign import Context
from bench._study.identity import method_seed
from bench._study.protocol import Pipeline
from bench._study.resampling import Resampling
from bench._study.splits import inner_folds, outer_split
from bench._task import task_of
from bench._task.base import Objective, Task


@dataclass(frozen=True)
class RawRows:
    """Rows of a table before anything is learned from them. Each form is made when it is first asked for."""

    table: Table
    column_types: Sequence[ColumnType]
    #: Per column, whether its whole numbers or truths had gaps in training, and so were floats.
    had_gaps: Sequence[bool] = ()
    #: If these are some rows of others: those, and the places among them.
    part_of: tuple[RawRows, Ints] | None = None
    #: Whether these are a saved model's new rows, and bring no level that training did not have.
    has_trained_levels: bool = False

    def take(self, rows: Ints) -> RawRows:
        return replace(self, part_of=(self, rows))

    def ready(self, pipeline: Pipeline) -> RawRows:
        """With the form made that the pipeline reads, so that making it is not timed."""
        getattr(self, "frame" if pipeline.reads_frames else "cells")
        return self

    def __len__(self) -> int:
        return len(self.table.values if self.part_of is None else self.part_of[1])

    @cached_property
    def cells(self) -> Floats:
        return self.table.values if self.part_of is None else self.part_of[0].cells[self.part_of[1]]

    @cached_property
    def frame(self) -> Frame:
        if self.part_of is not None:
            return self.part_of[0].frame.iloc[self.part_of[1]].reset_index(drop=True)
        from bench._datasets.frames import to_frame

        return to_frame(self.table, self.column_types, self.had_gaps)


@dataclass
class Cell:
    table: Table
    resampling: Resampling
    study_seed: int
    iteration: int
    shared: Scope = field(default_factory=Scope)
    column_types: Sequence[ColumnType] = ()
    positive: str | None = None
    # Training and test rows, if they are not those of the study's split.
    split: tuple[Ints, Ints] | None = None
    # What a search's `time_limit` goes by.
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        self.train_rows, self.test_rows = self.split or outer_split(
            self.table, self.resampling, self.study_seed, self.iteration
        )
        self.task = task_of(self.table.classes, self.positive)
        self.raw = RawRows(self.table, self.column_types)

    def truth(self, rows: Ints) -> tuple[Array, Floats | None]:
        """The target and the weights of these rows."""
        weights = self.table.weights
        return self.table.target[rows], None if weights is None else weights[rows]

    def inner_folds(self, count: int) -> list[tuple[Ints, Ints]]:
        def folds() -> list[tuple[Ints, Ints]]:
            table, resampling = self.table, self.resampling
            found = inner_folds(table, resampling, self.train_rows, count, self.study_seed, self.iteration)
            if resampling.kind != "time":
                return found
            # A rare class may first appear after the earliest folds, and the later ones still tell.
            return [(train, test) for train, test in found if np.ptp(table.target[train])]

        return self.shared.get(("folds", count), folds)

    def seed(self, fold: int | None, user: str) -> int:
        return method_seed(self.study_seed, self.resampling.seed_number(self.iteration), fold, user)

    def context(self, fold: int, user: str, task: Task, cores: int, objective: Objective | None) -> Context:
        return Context(self.seed(fold, user), cores, task.labels, task.trained, objective)
