"""A prepared table as the data frame that its owner would expect."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bench._arrays import Floats, Ints
from bench._datasets.column_types import ColumnType
from bench._datasets.dates import parse_dates
from bench._datasets.table import Table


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
