"""From raw rows to what a learner or a step takes, by what the training rows fixed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from bench._arrays import Bools, Floats, Ints
from bench._datasets.column_types import ColumnType
from bench._datasets.table import Table
from bench._methods.features import RARE, Coding, Features

# A pandas.DataFrame. pandas is imported only by the jobs that need it.
Frame = Any
_NUMBERS, _TRUTHS, _TIMES = "iuf", "b", "Mm"
_MICROSECONDS_A_DAY = 86_400e6


class Unframed(NamedTuple):
    """In place of the frame of a table with the levels of training, which is slow to make."""

    table: Table
    column_types: Sequence[ColumnType]


@dataclass(frozen=True)
class Encoder:
    """It gives one of three forms.

    matrix  Features, with gaps filled. Every column that does not hold numbers is a category.
    frame   The frame itself. A category has the levels of training, followed by any others.
    native  One array of rows by columns for boosted trees, with gaps as NaN and dates as days. A category is
            its level's number, and has one more for gaps and for levels that are unseen or too rare.
    """

    form: Literal["matrix", "frame", "native"]
    #: The frame's columns, or None for an encoder that takes a table's cells.
    columns: list[Any] | None
    #: By the place of a category's column: its levels, as a pandas index.
    levels: dict[int, Any]
    coding: Coding | None = None

    @classmethod
    def of_cells(cls, cells: Floats, is_categorical: Bools, most_levels: int | None = None) -> Encoder:
        return cls("matrix", None, {}, Coding.learn(cells, is_categorical, most_levels))

    @classmethod
    def to_matrix(cls, frame: Frame, most_levels: int | None = None) -> Encoder:
        import pandas as pd

        levels = {
            place: pd.Index(sorted(frame.iloc[:, place].dropna().astype("str").unique()), dtype="str")
            for place, dtype in enumerate(frame.dtypes)
            if dtype.kind not in _NUMBERS
        }
        cells = cls("matrix", list(frame.columns), levels)._cells(frame)
        is_categorical = np.isin(np.arange(frame.shape[1]), list(levels))
        return cls("matrix", list(frame.columns), levels, Coding.learn(cells, is_categorical, most_levels))

    @classmethod
    def to_frame(cls, frame: Frame) -> Encoder:
        """Keeps the levels of test rows out of the dtypes that a learner is fitted on."""
        levels = {
            place: frame.iloc[:, place].cat.remove_unused_categories().cat.categories
            for place, dtype in enumerate(frame.dtypes)
            if dtype.name == "category"
        }
        return cls("frame", list(frame.columns), levels)

    @classmethod
    def to_native(cls, data: Frame | Features, most_levels: int | None) -> Encoder:
        """Text becomes a category of the values that repeat."""
        frame = _framed(data)
        levels = {
            place: _frequent_levels(frame.iloc[:, place], most_levels)
            for place, dtype in enumerate(frame.dtypes)
            if dtype.kind not in _NUMBERS + _TRUTHS + _TIMES
        }
        return cls("native", list(frame.columns), levels)

    def apply(self, rows: Any) -> Any:
        if self.form == "frame":
            return self._with_levels(rows)
        if isinstance(rows, Unframed):
            cells = rows.table.values.copy()
            for place, coded in self._coded_levels(rows).items():
                cells[:, place] = coded[np.fmax(cells[:, place], -1).astype(np.int64)]
            return cells
        cells = rows if self.columns is None else self._cells(_framed(rows))
        return cells if self.coding is None else self.coding.apply(cells)

    @property
    def categories(self) -> list[int]:
        return list(self.levels)

    @property
    def variables(self) -> Ints:
        """The places of the columns that a matrix keeps."""
        assert self.coding is not None
        return self.coding.variables

    @property
    def names(self) -> list[Any]:
        """The column behind each variable of a matrix."""
        assert self.columns is not None
        return [self.columns[place] for place in self.variables]

    @property
    def numeric_names(self) -> list[Any]:
        return [
            name for name, place in zip(self.names, self.variables, strict=True) if place not in self.levels
        ]

    @property
    def one_hot_names(self) -> list[str]:
        assert self.coding is not None
        names = []
        for name, place, seen in zip(self.names, self.variables, self.coding.seen_levels, strict=True):
            if seen is None:
                names.append(str(name))
            else:
                others = {np.inf: "nan", RARE: "rare"}
                names += [f"{name}_{others.get(code) or self.levels[place][int(code)]}" for code in seen]
        return names

    def _coded_levels(self, rows: Unframed) -> dict[int, Floats]:
        """What each level of a column becomes, and last a gap. They go through a frame once."""
        if "_by_level" not in vars(self):
            from bench._datasets.frames import to_series

            by_level = {}
            for place, (levels, kind) in enumerate(zip(rows.table.levels, rows.column_types, strict=True)):
                if levels is not None:
                    column = to_series(np.append(np.arange(len(levels)), np.nan), levels, kind)
                    alone = Encoder(self.form, [0], {0: self.levels[place]} if place in self.levels else {})
                    by_level[place] = alone._cells(column.to_frame())[:, 0]
            vars(self)["_by_level"] = by_level
        return dict(vars(self)["_by_level"])

    def _with_levels(self, frame: Frame) -> Frame:
        frame = frame.reset_index(drop=True)
        for place, seen in self.levels.items():
            dtype = frame.dtypes.iloc[place]
            # The usual case, in which pandas would take longer than a small fit to change nothing.
            if dtype.name == "category" and dtype.categories.equals(seen):
                continue
            column = frame.iloc[:, place].astype("category").cat.remove_unused_categories()
            unseen = column.cat.categories.difference(seen)
            frame.isetitem(place, column.cat.set_categories(seen.append(unseen) if len(unseen) else seen))
        return frame

    def _cells(self, frame: Frame) -> Floats:
        """Rows by columns. For a matrix, a gap is NaN and an unseen level -1."""
        cells, numbers = np.empty(frame.shape), []
        for place, dtype in enumerate(frame.dtypes):
            if place in self.levels:
                cells[:, place] = self._codes(frame.iloc[:, place], self.levels[place])
            elif dtype.kind in _TIMES:
                column = frame.iloc[:, place]
                days = np.asarray(column.dt.as_unit("us").array.astype("int64")) / _MICROSECONDS_A_DAY
                cells[:, place] = np.where(column.isna(), np.nan, days)
            else:
                numbers.append(place)
        cells[:, numbers] = frame.iloc[:, numbers].to_numpy(np.float64, na_value=np.nan)
        return cells

    def _codes(self, column: Any, levels: Any) -> Floats:
        if self.form == "matrix":
            return np.where(column.isna(), np.nan, levels.get_indexer(column.astype("str")))
        categorical = _categorical(column)
        # A gap has the code -1, and so takes the last entry.
        numbers = np.append(levels.get_indexer(categorical.categories), -1)
        return np.asarray(np.where(numbers < 0, len(levels), numbers)[categorical.codes], np.float64)


def _framed(data: Frame | Features) -> Frame:
    """Features reach boosted trees where a study says `input: matrix`."""
    if not isinstance(data, Features):
        return data
    import pandas as pd

    return pd.DataFrame(data.values.T).astype(dict.fromkeys(np.flatnonzero(data.levels), "category"))


def _categorical(column: Any) -> Any:
    return (column if column.dtype.name == "category" else column.astype("category")).array


def _frequent_levels(column: Any, most: int | None) -> Any:
    categorical = _categorical(column)
    rows = np.bincount(categorical.codes[categorical.codes >= 0], minlength=len(categorical.categories))
    kept = np.argsort(-rows, kind="stable")[: None if most is None else most - 1]
    return categorical.categories[np.sort(kept[rows[kept] >= (1 if column.dtype.name == "category" else 2)])]


def as_frame(output: Any, names: Any = None) -> Frame:
    """A transformer's output, which may be an array or a sparse matrix."""
    import pandas as pd

    if isinstance(output, pd.DataFrame):
        return output.reset_index(drop=True)
    values = output.toarray() if hasattr(output, "toarray") else np.asarray(output)
    names = [f"x{place}" for place in range(values.shape[1])] if names is None else list(names)
    return pd.DataFrame(values, columns=names).infer_objects()
