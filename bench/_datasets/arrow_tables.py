"""From a user's data frame, of pandas or any library that Arrow reads, to an Arrow table."""

from __future__ import annotations

from typing import Any

import pandas as pd
import pyarrow as pa

from bench._errors import InputError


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
