"""Data frames: a prepared table as its owner would expect it, and a user's frame as an Arrow table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bench._arrays import Floats, Ints
from bench._datasets.column_types import ColumnType
from bench._datasets.dates import parse_dates
from bench._datasets.table import Table
from bench._errors import InputError


def to_frame(table: Table, column_types: Sequence[ColumnType], had_gaps: Sequence[bool] = ()) -> pd.DataFrame:
    """Every row, numbered from 0. Names come from `column_types`, since files can share a stored table.

    Integers and booleans with gaps are floats with NaN, which every learner understands. So are those that
    `had_gaps` in training.
    """
    columns = zip(table.values.T, table.levels, column_types, strict=True)
    series = {each.name: to_series(cells, levels, each) for cells, levels, each in columns}
    for each, with_gaps in zip(column_types, had_gaps, strict=False):
        if with_gaps and each.kind in ("integer", "boolean"):
            series[each.name] = series[each.name].astype(np.float64)
    return pd.DataFrame(series)


def to_series(cells: Floats, levels: Sequence[str] | None, column_type: ColumnType) -> pd.Series:
    gaps = np.isnan(cells)
    if levels is None:
        is_integer = column_type.kind == "integer" and (cells == np.round(cells)).all()
        return pd.Series(cells.astype(np.int64 if is_integer else np.float64))
    # A gap has the code -1, and so takes the entry that is appended to the levels below.
    codes = np.where(gaps, -1, cells).astype(np.int64)
    if column_type.kind == "boolean":
        truths = np.array([*(level == "True" for level in levels), np.nan])[codes]
        return pd.Series(truths if gaps.any() else truths.astype(bool))
    if column_type.kind == "date":
        moments = parse_dates(levels, column_type.date_order or "ymd")
        return pd.Series(np.append(moments, np.datetime64("NaT", "us"))[codes])
    if column_type.kind == "text":
        return pd.Series(np.array([*levels, None], dtype=object)[codes], dtype="str")
    return pd.Series(_categorical(codes, levels, column_type))


def _categorical(codes: Ints, levels: Sequence[str], column_type: ColumnType) -> pd.Categorical:
    categorical = pd.Categorical.from_codes(codes, list(levels))
    if column_type.order:
        # Rows to predict can bring levels that the order lacks.
        categorical = categorical.set_categories(
            list(dict.fromkeys([*column_type.order, *levels])), ordered=True
        )
    if not column_type.numbered:
        return categorical
    categorical = categorical.rename_categories(pd.to_numeric(categorical.categories))
    return (
        categorical
        if column_type.order
        else categorical.reorder_categories(categorical.categories.sort_values())
    )


def as_arrow(frame: Any, origin: str) -> pa.Table:
    try:
        table = _from_pandas(frame) if isinstance(frame, pd.DataFrame) else pa.table(frame)
        for place, column in enumerate(table.columns):
            table = table.set_column(place, table.column_names[place], _storable(column))
    except (pa.ArrowException, TypeError, ValueError) as error:
        kind = type(frame).__name__
        raise InputError(f"{origin}: expected a data frame, but cannot read this {kind}: {error}") from None
    return table


def is_string(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def _from_pandas(frame: pd.DataFrame) -> pa.Table:
    frame = frame.set_axis(pd.Index([str(name) for name in frame.columns]), axis="columns")
    if frame.columns.has_duplicates:
        raise ValueError(f"several columns are called {frame.columns[frame.columns.duplicated()][0]!r}")
    for name, column in frame.items():
        if isinstance(column.dtype, pd.SparseDtype):
            frame[name] = column.sparse.to_dense()
        elif isinstance(column.dtype, pd.PeriodDtype):
            frame[name] = column.dt.to_timestamp()
        elif isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind not in "iuf":
            # Such as the intervals of pandas.cut.
            frame[name] = column.cat.rename_categories([str(level) for level in column.cat.categories])
        elif column.dtype == object and pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer"):
            frame[name] = column.astype("str")
    # An index that is also a column, or that has no name, says nothing new.
    is_named = all(isinstance(name, str) and name not in frame.columns for name in frame.index.names)
    return pa.Table.from_pandas(frame, preserve_index=is_named, nthreads=1)


def _storable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if is_string(kind):
        return column.cast(pa.string())
    if pa.types.is_dictionary(kind) and is_string(kind.value_type):
        return column.cast(pa.dictionary(pa.int32(), pa.string(), kind.ordered))
    if pa.types.is_duration(kind):
        # Seconds, since the unit that a duration is stored in differs from frame to frame.
        return pa.chunked_array([pa.array(column.to_pandas().dt.total_seconds())])
    return column
