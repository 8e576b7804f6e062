"""A table as boosted trees take it: one matrix, with gaps as NaN and a category as its level's number."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.features import Features
from bench._methods.frames import Frame

_NUMBER_KINDS, _TIME_KINDS = "iufb", "Mm"
_MICROSECONDS_A_DAY = 86_400e6


@dataclass(frozen=True)
class CellCoding:
    """Dates become days, and text is a category of the values that repeat.

    A category has one more level, for gaps and for values that are unseen or too rare. Not every library
    could split on a gap among levels.
    """

    # By the place of a category's column: the number of each level.
    levels: dict[int, dict[Any, int]]

    @classmethod
    def learn(cls, data: Frame | Features, most_levels: int | None) -> CellCoding:
        frame = _as_frame(data)
        return cls(
            {
                place: _frequent_levels(frame.iloc[:, place], most_levels)
                for place, dtype in enumerate(frame.dtypes)
                if dtype.kind not in _NUMBER_KINDS + _TIME_KINDS
            }
        )

    @property
    def categories(self) -> list[int]:
        return list(self.levels)

    def apply(self, data: Frame | Features) -> Floats:
        """Rows by columns."""
        frame = _as_frame(data)
        cells = np.empty(frame.shape)
        numbers = []
        for place, dtype in enumerate(frame.dtypes):
            if place in self.levels:
                cells[:, place] = _codes(frame.iloc[:, place], self.levels[place])
            elif dtype.kind in _TIME_KINDS:
                cells[:, place] = _days(frame.iloc[:, place])
            else:
                numbers.append(place)
        cells[:, numbers] = frame.iloc[:, numbers].to_numpy(np.float64, na_value=np.nan)
        return cells


def _as_frame(data: Frame | Features) -> Frame:
    """Features arrive where a study says `input: matrix`."""
    if not isinstance(data, Features):
        return data
    import pandas as pd

    return pd.DataFrame(data.values.T).astype(dict.fromkeys(np.flatnonzero(data.levels), "category"))


def _frequent_levels(column: Any, most: int | None) -> dict[Any, int]:
    codes, levels = _factorised(column)
    rows = np.bincount(codes[codes >= 0], minlength=len(levels))
    least_rows = 1 if column.dtype.name == "category" else 2
    kept = np.argsort(-rows, kind="stable")[: None if most is None else most - 1]
    return {levels[code]: number for number, code in enumerate(np.sort(kept[rows[kept] >= least_rows]))}


def _codes(column: Any, numbers: dict[Any, int]) -> Floats:
    codes, levels = _factorised(column)
    # A gap has the code -1, and so takes the last entry.
    other = len(numbers)
    return np.asarray(np.array([*(numbers.get(level, other) for level in levels), other], np.float64)[codes])


def _factorised(column: Any) -> tuple[Ints, list[Any]]:
    categorical = (column if column.dtype.name == "category" else column.astype("category")).array
    return categorical.codes, categorical.categories.tolist()


def _days(column: Any) -> Floats:
    microseconds = column.dt.as_unit("us").array.astype("int64")
    return np.where(column.isna(), np.nan, np.asarray(microseconds) / _MICROSECONDS_A_DAY)
