"""One data set and outer split, with the work that its jobs share."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._datasets.table import Table
from bench._datasets.table_rows import TableRows
from bench._features.base import TrainingRows
from bench._features.encoder import FeatureEncoder
from bench._methods.cache import Scope
from bench._methods.row_splitter import Folds
from bench._methods.third_party import Context
from bench._study.identity import method_seed
from bench._study.resampling import Resampling
from bench._study.splits import cross_fitting_folds, inner_folds, outer_split
from bench._task import task_of
from bench._task.base import Objective, Task


@dataclass
class SplitContext:
    table: Table
    resampling: Resampling
    study_seed: int
    iteration: int
    shared: Scope = field(default_factory=Scope)
    positive: str | None = None
    # Training and test rows, if they are not those of the study's split.
    rows: tuple[Ints, Ints] | None = None
    # What the time of a search, and its `time_limit`, go by.
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        self.train_rows, self.test_rows = self.rows or outer_split(
            self.table, self.resampling, self.study_seed, self.iteration
        )
        self.task = task_of(self.table.classes, self.positive)
        self.raw = TableRows(self.table)

    def seconds(self) -> float:
        """Read the clock, which also counts the work that other jobs have left in the cache for this one."""
        return self.clock() + self.shared.cache.saved_seconds

    def targets(self, rows: Ints) -> tuple[Array, Floats | None]:
        """The target and the weights of these rows."""
        weights = self.table.weights
        return self.table.target[rows], None if weights is None else weights[rows]

    def inner_folds(self, count: int) -> list[tuple[Ints, Ints]]:
        """Divide the training rows into inner folds, by the study's groups and time."""

        def folds() -> list[tuple[Ints, Ints]]:
            table, resampling = self.table, self.resampling
            found = inner_folds(table, resampling, self.train_rows, count, self.study_seed, self.iteration)
            if resampling.kind != "time":
                return found
            # A rare class may first appear after the earliest folds, and the later ones still tell.
            return [(train, test) for train, test in found if np.ptp(table.target[train])]

        return self.shared.get(("folds", count), folds)

    def learn_features(self, rows: Ints, fold: int) -> tuple[FeatureEncoder, list[Floats]]:
        """Learn the encodings from these training rows, and return them with those rows' new features."""
        folds = cross_fitting_folds(self.table, self.resampling, rows, self.seed(fold, "features"))
        return FeatureEncoder.learn(TrainingRows(self.raw.take(rows), *self.targets(rows), folds))

    def seed(self, fold: int | None, user: str) -> int:
        return method_seed(self.study_seed, self.resampling.seed_number(self.iteration), fold, user)

    def context(self, fold: int, user: str, task: Task, cores: int, objective: Objective | None) -> Context:
        return Context(self.seed(fold, user), cores, task.labels, task.trained, objective)


@dataclass(frozen=True)
class StudySplitter:
    """Divides a split's training rows by the study's groups and time, for a learner that validates itself."""

    split: SplitContext

    @property
    def is_forward(self) -> bool:
        return self.split.resampling.kind == "time"

    def inner_folds(self, count: int) -> Folds:
        positions = np.empty(len(self.split.table.target), np.int64)
        positions[self.split.train_rows] = np.arange(len(self.split.train_rows))
        return [(positions[train], positions[test]) for train, test in self.split.inner_folds(count)]

    def cross_fitting_folds(self, rows: Ints) -> Folds:
        split = self.split
        seed = split.seed(None, "crosses")
        return cross_fitting_folds(split.table, split.resampling, split.train_rows[rows], seed)
