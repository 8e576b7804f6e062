"""From raw rows to what a learner or a step takes, by what the training rows fixed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from bench._arrays import Bools, Floats, Ints
from bench._columns.base import TreeColumn
from bench._datasets.table_rows import TableRows
from bench._methods.features import RARE, Coding, Features

# A pandas.DataFrame. pandas is imported only by the jobs that need it.
Frame = Any
_NUMBERS, _BOOLEANS, _TIMES = "iuf", "b", "Mm"
_MICROSECONDS_A_DAY = 86_400e6


@dataclass(frozen=True)
class Encoder:
    """Converts rows to one of four forms.

    table   The table's own rows, for a learner that encodes them in the form `native`.
    matrix  Features, with missing values imputed. Every column that does not hold numbers is a category.
    frame   The frame itself. A category has the levels of training, followed by any others.
    native  One array of rows by columns for boosted trees, with dates as days. A category is its level's
            number, and has one more for missing values and for levels that are unseen or too rare.
    """

    form: Literal["table", "matrix", "frame", "native"]
    #: The frame's columns, or None for an encoder that takes a table's values.
    columns: list[Any] | None
    #: By the position of a category's column: its levels. They are a pandas index, or in the form `native` a
    #: list.
    levels: dict[int, Any]
    coding: Coding | None = None

    @classmethod
    def of_values(cls, values: Floats, is_categorical: Bools, max_levels: int | None = None) -> Encoder:
        return cls("matrix", None, {}, Coding.learn(values, is_categorical, max_levels))

    @classmethod
    def to_matrix(cls, frame: Frame, max_levels: int | None = None) -> Encoder:
        import pandas as pd

        levels = {
            position: pd.Index(sorted(frame.iloc[:, position].dropna().astype("str").unique()), dtype="str")
            for position, dtype in enumerate(frame.dtypes)
            if dtype.kind not in _NUMBERS
        }
        values = cls("matrix", list(frame.columns), levels)._as_values(frame)
        is_categorical = np.isin(np.arange(frame.shape[1]), list(levels))
        return cls("matrix", list(frame.columns), levels, Coding.learn(values, is_categorical, max_levels))

    @classmethod
    def to_frame(cls, frame: Frame) -> Encoder:
        """Keeps the levels of test rows out of the dtypes that a learner is fitted on."""
        levels = {
            position: frame.iloc[:, position].cat.remove_unused_categories().cat.categories
            for position, dtype in enumerate(frame.dtypes)
            if dtype.name == "category"
        }
        return cls("frame", list(frame.columns), levels)

    @classmethod
    def to_native(cls, data: TableRows | Frame | Features, max_levels: int | None) -> Encoder:
        columns = enumerate(_tree_columns(data))
        levels = {
            index: _frequent_levels(each, max_levels) for index, each in columns if each.levels is not None
        }
        return cls("native", None, levels)

    def apply(self, rows: Any) -> Any:
        if self.form == "frame":
            return self._with_levels(rows)
        if self.form == "native":
            return self._native(_tree_columns(rows))
        assert self.coding is not None
        return self.coding.apply(rows if self.columns is None else self._as_values(rows))

    @property
    def categories(self) -> list[int]:
        return list(self.levels)

    @property
    def variables(self) -> Ints:
        """The positions of the columns that a matrix keeps."""
        assert self.coding is not None
        return self.coding.variables

    @property
    def names(self) -> list[Any]:
        """The column behind each variable of a matrix."""
        assert self.columns is not None
        return [self.columns[position] for position in self.variables]

    @property
    def numeric_names(self) -> list[Any]:
        return [
            name
            for name, position in zip(self.names, self.variables, strict=True)
            if position not in self.levels
        ]

    @property
    def one_hot_names(self) -> list[str]:
        assert self.coding is not None
        names = []
        for name, position, seen in zip(self.names, self.variables, self.coding.seen_levels, strict=True):
            if seen is None:
                names.append(str(name))
            else:
                others = {np.inf: "nan", RARE: "rare"}
                names += [f"{name}_{others.get(code) or self.levels[position][int(code)]}" for code in seen]
        return names

    def _native(self, columns: list[TreeColumn]) -> Floats:
        values = np.array([each.values for each in columns], np.float64).T
        for position, codes in self._level_codes.items():
            column = columns[position]
            # Only the levels that these rows have are looked up, and a missing value as the index -1.
            used, rows = np.unique(np.fmax(column.values, -1).astype(np.int64), return_inverse=True)
            levels = column.levels or ()
            found = [
                len(codes) if index < 0 else codes.get(levels[index], len(codes)) for index in used.tolist()
            ]
            values[:, position] = np.array(found, np.float64)[rows]
        return np.ascontiguousarray(values)

    @cached_property
    def _level_codes(self) -> dict[int, dict[Any, int]]:
        return {
            index: {level: code for code, level in enumerate(each)} for index, each in self.levels.items()
        }

    def _with_levels(self, frame: Frame) -> Frame:
        frame = frame.reset_index(drop=True)
        for position, seen in self.levels.items():
            dtype = frame.dtypes.iloc[position]
            # The usual case, in which pandas would take longer than a small fit to change nothing.
            if dtype.name == "category" and dtype.categories.equals(seen):
                continue
            column = frame.iloc[:, position].astype("category").cat.remove_unused_categories()
            unseen = column.cat.categories.difference(seen)
            frame.isetitem(position, column.cat.set_categories(seen.append(unseen) if len(unseen) else seen))
        return frame

    def _as_values(self, frame: Frame) -> Floats:
        """Convert a frame to rows by columns, where a missing value is NaN and an unseen level -1."""
        values = np.empty(frame.shape)
        numbers = [position for position in range(frame.shape[1]) if position not in self.levels]
        for position, levels in self.levels.items():
            column = frame.iloc[:, position]
            values[:, position] = np.where(column.isna(), np.nan, levels.get_indexer(column.astype("str")))
        values[:, numbers] = frame.iloc[:, numbers].to_numpy(np.float64, na_value=np.nan)
        return values


def _tree_columns(data: TableRows | Frame | Features) -> list[TreeColumn]:
    """A step gives a frame or features, and so does a study that says `input: matrix`."""
    if isinstance(data, TableRows):
        return data.for_trees()
    if isinstance(data, Features):
        variables = zip(data.values, data.levels.tolist(), strict=True)
        return [TreeColumn(values, range(count + 1) if count else None) for values, count in variables]
    return [_tree_column(column) for _, column in data.items()]


def _tree_column(column: Any) -> TreeColumn:
    kind = column.dtype.kind
    if kind in _TIMES:
        days = np.asarray(column.dt.as_unit("us").array.astype("int64")) / _MICROSECONDS_A_DAY
        return TreeColumn(np.where(column.isna(), np.nan, days))
    if kind in _NUMBERS + _BOOLEANS:
        return TreeColumn(column.to_numpy(np.float64, na_value=np.nan))
    is_category = column.dtype.name == "category"
    categorical = (column if is_category else column.astype("category")).array
    codes = np.where(categorical.codes < 0, np.nan, categorical.codes)
    return TreeColumn(codes, categorical.categories.tolist(), min_rows=1 if is_category else 2)


def _frequent_levels(column: TreeColumn, max_levels: int | None) -> list[Any]:
    assert column.levels is not None
    order = np.arange(len(column.levels)) if column.order is None else column.order()
    known = column.values[~np.isnan(column.values)].astype(np.int64)
    rows = np.bincount(known, minlength=len(column.levels))[order]
    kept = np.argsort(-rows, kind="stable")[: None if max_levels is None else max_levels - 1]
    return [column.levels[index] for index in order[np.sort(kept[rows[kept] >= column.min_rows])].tolist()]


def as_frame(output: Any, names: Any = None) -> Frame:
    """A transformer's output, which may be an array or a sparse matrix."""
    import pandas as pd

    if isinstance(output, pd.DataFrame):
        return output.reset_index(drop=True)
    values = output.toarray() if hasattr(output, "toarray") else np.asarray(output)
    names = [f"x{position}" for position in range(values.shape[1])] if names is None else list(names)
    return pd.DataFrame(values, columns=names).infer_objects()
