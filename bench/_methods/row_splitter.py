"""How a learner that validates itself divides its training rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bench._arrays import Ints

# Pairs of positions among some rows: those to learn from, and those held out.
Folds = list[tuple[Ints, Ints]]


class RowSplitter(Protocol):
    @property
    def is_forward(self) -> bool:
        """Whether the folds go forward in time, so that none of them learns from the newest rows."""

    def inner_folds(self, count: int) -> Folds:
        """Divide the training rows. With too few rows, groups or times there are fewer folds, or none."""

    def cross_fitting_folds(self, rows: Ints) -> Folds:
        """Divide some of the training rows, for encodings that use the target."""


@dataclass(frozen=True)
class RandomSplitter:
    """Folds of independent rows, for a learner that is fitted outside a study."""

    #: The inner folds share out each stratum evenly.
    strata: Ints
    seed: int
    is_forward = False

    def inner_folds(self, count: int) -> Folds:
        return self._folds(self.strata, count)

    def cross_fitting_folds(self, rows: Ints) -> Folds:
        return self._folds(np.zeros(len(rows), np.int64), 5)

    def _folds(self, strata: Ints, count: int) -> Folds:
        order = np.lexsort([np.random.default_rng(self.seed).random(len(strata)), strata])
        folds = np.argsort(order) % count
        used = range(min(count, len(strata)) if len(strata) > 1 else 0)
        return [(np.flatnonzero(folds != each), np.flatnonzero(folds == each)) for each in used]
