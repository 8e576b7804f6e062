"""What learners, steps, tuners and metrics have in common."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple


@dataclass(frozen=True, kw_only=True)
class Method:
    """The identity and the needs of a learner, step, tuner or metric."""

    #: Stands for the method in job keys and seeds. It never changes, wherever the file moves.
    id: str
    #: Raise it when a change alters results; only the jobs that use the method then run again.
    #: None for third-party code, which is identified by its version or its source.
    revision: int | None = None
    #: The distributions, beside numpy, scipy and scikit-learn, whose versions its results depend on.
    libraries: tuple[str, ...] = ()
    #: Runs the method's compiled kernels once, so that no job is timed while they compile.
    warm_up: Callable[[], object] | None = None
    #: A number of rows, and the warm-up of the kernels that only tables longer than that need.
    warm_up_beyond: tuple[int, Callable[[], object]] | None = None


# The input of a learner or a step: an encoded matrix, or a data frame with the table's own columns.
InputKind = Literal["matrix", "frame"]


class TableLimits(NamedTuple):
    """The largest table that a learner accepts."""

    rows: int
    columns: int
    classes: int


@dataclass(frozen=True)
class Shape:
    """The size of some training rows. Cost models turn it into seconds on one 2.6 GHz core."""

    rows: float
    #: Numeric features, and all features.
    numeric: int
    variables: int
    #: Columns after one-hot coding.
    width: int
    classes: int

    @property
    def entries(self) -> float:
        """The size of the one-hot coded matrix."""
        return self.rows * self.width

    @property
    def sorting(self) -> float:
        """The number of comparisons that sorting one column takes."""
        return self.rows * math.log2(self.rows + 1)

    @property
    def outputs(self) -> int:
        """The number of model outputs. Two classes share one."""
        return self.classes if self.classes > 2 else 1

    @property
    def tree_seconds(self) -> float:
        """The cost of one tree of our forest.

        A row costs up to twice as much once the table outgrows the processor's cache.
        """
        cache_penalty = 1 + min(self.rows * self.variables / 3e5, 1)
        return 3.5e-9 * self.sorting * (1 + math.sqrt(self.variables)) * cache_penalty
