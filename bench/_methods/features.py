"""Feature matrices as learners and steps see them, and their imputation and ordinal encoding."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bench._arrays import Array, Bools, Floats, Ints

# The code that the merged rare levels of a high-cardinality category share.
RARE = -2.0


@dataclass(frozen=True)
class Features:
    """Imputed numeric features and ordinal-encoded categories, stored variable by variable."""

    # Variables by rows, contiguous and without missing values. A category holds its level's number.
    values: Floats
    # Per variable: 0 for numbers, else the number of training levels. An unseen level has that number.
    levels: Ints

    @classmethod
    def from_matrix(cls, matrix: Floats, levels: Ints) -> Features:
        """Invert `matrix`. Where a row mixes levels, as after oversampling, the largest one is taken."""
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
        """The number of columns after one-hot coding."""
        return int(np.maximum(self.levels, 1).sum())

    @property
    def dummy_width(self) -> int:
        """The number of columns after treatment coding, which drops each category's first level."""
        return self.coded_width - int(np.count_nonzero(self.levels))

    @cached_property
    def is_numeric(self) -> Bools:
        return np.asarray(self.levels == 0)

    @property
    def numbers(self) -> Floats:
        """The numeric variables."""
        return self.values[self.is_numeric]

    def take_rows(self, rows: Array) -> Features:
        return Features(np.ascontiguousarray(self.values[:, rows]), self.levels)

    def take_variables(self, variables: Array) -> Features:
        return Features(self.values[variables], self.levels[variables])

    def one_hot(self) -> Floats:
        """Return the one-hot coded columns by rows."""
        return self._expand(np.zeros(self.variables, np.int64))

    def matrix(self) -> Floats:
        """Return a new array of rows by one-hot coded columns, as scikit-learn takes it."""
        return np.array(self.one_hot().T, order="C")

    def sparse_matrix(self) -> Any:
        """Return `matrix` in CSR form, which stores one entry for each variable of a row."""
        from scipy.sparse import csr_array

        starts = np.cumsum(np.maximum(self.levels, 1)) - np.maximum(self.levels, 1)
        is_number, levels = self.is_numeric[:, None], self.levels[:, None]
        columns = starts[:, None] + np.where(is_number, 0, np.minimum(self.values, levels - 1))
        entries = np.where(is_number, self.values, self.values < levels)
        ends = np.arange(self.rows + 1, dtype=np.int32) * np.int32(self.variables)
        return csr_array(
            (entries.T.ravel(), columns.T.ravel().astype(np.int32), ends), (self.rows, self.coded_width)
        )

    def dummies(self, *, intercept: bool = True) -> Floats:
        """Apply R's treatment coding. Without an intercept, the first category keeps all of its levels."""
        first_levels = np.ones(self.variables, np.int64)
        if not intercept:
            first_levels[np.flatnonzero(self.levels)[:1]] = 0
        return self._expand(first_levels)

    def _expand(self, first_levels: Ints) -> Floats:
        """One-hot code each category from its entry in `first_levels` on."""
        if self.is_numeric.all():
            return self.values
        blocks = [
            np.arange(first, levels)[:, None] == values if levels else values[None]
            for values, levels, first in zip(self.values, self.levels, first_levels, strict=True)
        ]
        return np.concatenate(blocks, dtype=np.float64)


@dataclass(frozen=True)
class Coding:
    """Median imputation and ordinal encoding, learned from training rows.

    In a category, a missing value is a level of its own.
    """

    variables: Ints
    medians: Floats
    seen_levels: tuple[Floats | None, ...]

    @classmethod
    def learn(cls, matrix: Floats, is_categorical: Bools, max_levels: int | None = None) -> Coding:
        """Learn from rows by columns, with NaN for missing values. Columns without any value are dropped.

        A category with more than `max_levels` levels has its rarest ones merged.
        """
        missing = np.isnan(matrix)
        variables = np.flatnonzero(~missing.all(axis=0))
        if not len(variables):
            raise ValueError("every column is empty in the training rows")
        medians = np.zeros(len(variables))
        seen_levels: list[Floats | None] = []
        for index, column in enumerate(variables):
            if is_categorical[column]:
                seen, rows = np.unique(_missing_as_level(matrix[:, column]), return_counts=True)
                if max_levels is not None and len(seen) > max_levels:
                    seen = np.append(RARE, np.sort(seen[np.argsort(-rows, kind="stable")[: max_levels - 1]]))
                seen_levels.append(seen)
            else:
                seen_levels.append(None)
                medians[index] = np.median(matrix[~missing[:, column], column])
        return cls(variables, medians, tuple(seen_levels))

    @cached_property
    def levels(self) -> Ints:
        return np.array([0 if seen is None else len(seen) for seen in self.seen_levels], np.int64)

    def apply(self, matrix: Floats) -> Features:
        """Impute and encode rows. An unseen level joins the rare ones if there are any."""
        values = np.ascontiguousarray(matrix.T[self.variables])
        for index in np.flatnonzero(self.levels):
            seen = self.seen_levels[index]
            assert seen is not None
            given = _missing_as_level(values[index])
            nearest = np.minimum(np.searchsorted(seen, given), len(seen) - 1)
            values[index] = np.where(seen[nearest] == given, nearest, 0 if seen[0] == RARE else len(seen))
        np.copyto(values, self.medians[:, None], where=np.isnan(values))
        return Features(values, self.levels)


def _missing_as_level(codes: Floats) -> Floats:
    return np.where(np.isnan(codes), np.inf, codes)


def small_example() -> tuple[Features, Ints]:
    """Return a tiny table with two classes, for a warm-up."""
    return Features(np.random.default_rng(0).normal(size=(2, 24)), np.zeros(2, np.int64)), np.arange(24) % 2
