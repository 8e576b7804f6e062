"""Feature matrices as learners and steps see them, and the coding that is learned from training rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bench._arrays import Array, Bools, Floats, Ints

# The code that the merged levels of a very large category share.
RARE = -2.0


@dataclass(frozen=True)
class Features:
    # Variables by rows, contiguous and without missing values. A category holds its level's number.
    values: Floats
    # Per variable: 0 for numbers, else the number of training levels. An unseen level has that number.
    levels: Ints

    @classmethod
    def from_matrix(cls, matrix: Floats, levels: Ints) -> Features:
        """The inverse of `matrix`. A mixture of levels becomes the strongest one."""
        blocks = np.split(np.asarray(matrix, np.float64).T, np.cumsum(np.maximum(levels, 1))[:-1])
        values = [
            np.where(block.any(axis=0), block.argmax(axis=0), count) if count else block[0]
            for block, count in zip(blocks, levels, strict=True)
        ]
        return cls(np.array(values, np.float64), levels)

    def __len__(self) -> int:
        return self.rows

    @property
    def rows(self) -> int:
        return int(self.values.shape[1])

    @property
    def variables(self) -> int:
        return len(self.levels)

    @property
    def coded_width(self) -> int:
        return int(np.maximum(self.levels, 1).sum())

    @property
    def dummy_width(self) -> int:
        return self.coded_width - int(np.count_nonzero(self.levels))

    @cached_property
    def is_numeric(self) -> Bools:
        return np.asarray(self.levels == 0)

    @property
    def numbers(self) -> Floats:
        return self.values[self.is_numeric]

    def take_rows(self, rows: Array) -> Features:
        return Features(np.ascontiguousarray(self.values[:, rows]), self.levels)

    def take_variables(self, variables: Array) -> Features:
        return Features(self.values[variables], self.levels[variables])

    def one_hot(self) -> Floats:
        """Columns by rows, with a column for every level."""
        return self._expand(np.zeros(self.variables, np.int64))

    def matrix(self) -> Floats:
        """A new array of rows by one-hot columns, as scikit-learn wants it."""
        return np.array(self.one_hot().T, order="C")

    def sparse_matrix(self) -> Any:
        """As `matrix`, but it stores one cell for each variable of a row."""
        from scipy.sparse import csr_array

        starts = np.cumsum(np.maximum(self.levels, 1)) - np.maximum(self.levels, 1)
        is_number, levels = self.is_numeric[:, None], self.levels[:, None]
        places = starts[:, None] + np.where(is_number, 0, np.minimum(self.values, levels - 1))
        cells = np.where(is_number, self.values, self.values < levels)
        ends = np.arange(self.rows + 1, dtype=np.int32) * np.int32(self.variables)
        return csr_array(
            (cells.T.ravel(), places.T.ravel().astype(np.int32), ends), (self.rows, self.coded_width)
        )

    def dummies(self, *, intercept: bool = True) -> Floats:
        """R's treatment coding. Without an intercept, the first category keeps all of its levels."""
        first_levels = np.ones(self.variables, np.int64)
        if not intercept:
            first_levels[np.flatnonzero(self.levels)[:1]] = 0
        return self._expand(first_levels)

    def _expand(self, first_levels: Ints) -> Floats:
        if self.is_numeric.all():
            return self.values
        blocks = [
            np.arange(first, levels)[:, None] == values if levels else values[None]
            for values, levels, first in zip(self.values, self.levels, first_levels, strict=True)
        ]
        return np.concatenate(blocks, dtype=np.float64)


@dataclass(frozen=True)
class Coding:
    """Medians for missing numbers, and the levels seen in training, missing being one of them."""

    variables: Ints
    medians: Floats
    seen_levels: tuple[Floats | None, ...]

    @classmethod
    def learn(cls, cells: Floats, is_categorical: Bools, max_levels: int | None = None) -> Coding:
        """`cells` is rows by columns, with NaN for missing. Columns without any value are dropped."""
        missing = np.isnan(cells)
        variables = np.flatnonzero(~missing.all(axis=0))
        if not len(variables):
            raise ValueError("every column is empty in the training rows")
        medians = np.zeros(len(variables))
        seen_levels: list[Floats | None] = []
        for place, column in enumerate(variables):
            if is_categorical[column]:
                seen, rows = np.unique(_missing_as_level(cells[:, column]), return_counts=True)
                if max_levels is not None and len(seen) > max_levels:
                    seen = np.append(RARE, np.sort(seen[np.argsort(-rows, kind="stable")[: max_levels - 1]]))
                seen_levels.append(seen)
            else:
                seen_levels.append(None)
                medians[place] = np.median(cells[~missing[:, column], column])
        return cls(variables, medians, tuple(seen_levels))

    @cached_property
    def levels(self) -> Ints:
        return np.array([0 if seen is None else len(seen) for seen in self.seen_levels], np.int64)

    def apply(self, cells: Floats) -> Features:
        values = np.ascontiguousarray(cells.T[self.variables])
        for place in np.flatnonzero(self.levels):
            seen = self.seen_levels[place]
            assert seen is not None
            given = _missing_as_level(values[place])
            nearest = np.minimum(np.searchsorted(seen, given), len(seen) - 1)
            values[place] = np.where(seen[nearest] == given, nearest, 0 if seen[0] == RARE else len(seen))
        np.copyto(values, self.medians[:, None], where=np.isnan(values))
        return Features(values, self.levels)


def _missing_as_level(codes: Floats) -> Floats:
    return np.where(np.isnan(codes), np.inf, codes)


def small_example() -> tuple[Features, Ints]:
    """Rows of two classes, for a warm-up."""
    return Features(np.random.default_rng(0).normal(size=(2, 24)), np.zeros(2, np.int64)), np.arange(24) % 2
