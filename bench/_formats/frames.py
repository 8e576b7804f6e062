"""Data frames, which enter by their dtypes: pandas', and any that Arrow can read."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bench._errors import InputError
from bench._formats.parquet import is_string, to_raw_values
from bench._formats.raw_table import NoRowsError, RawTable, normalise_text


def read_frame(frame: Any, origin: str, wanted: Callable[[list[str]], list[int]]) -> RawTable:
    """Convert a frame to a raw table. `wanted` gets all column names, and gives the positions to take."""
    with _as_input_error(frame, origin):
        if isinstance(frame, pd.DataFrame):
            frame = frame.reset_index() if _has_named_index(frame) else frame
            names = _names_of(frame)
            columns = [column for _, column in frame.items()]
        else:
            table = pa.table(frame)
            names, columns = table.column_names, table.columns
    positions = wanted(names)
    if not len(columns[0]):
        raise NoRowsError(f"{origin} has no rows of data.")
    raw = RawTable(
        origin,
        [normalise_text(names[position]) for position in positions],
        [],
        np.arange(1, len(columns[0]) + 1),
        "row",
    )
    with _as_input_error(frame, origin):
        raw.columns = [to_raw_values(_as_arrow_column(columns[position])) for position in positions]
    return raw


def as_arrow(frame: Any, origin: str) -> pa.Table:
    """Convert a whole frame, with pandas' metadata on its index and categories."""
    with _as_input_error(frame, origin):
        if isinstance(frame, pd.DataFrame):
            frame = frame.set_axis(pd.Index(_names_of(frame)), axis="columns")
            for name, column in frame.items():
                frame[name] = _convertible(column)
            table = pa.Table.from_pandas(frame, preserve_index=_has_named_index(frame), nthreads=1)
        else:
            table = pa.table(frame)
        for position, column in enumerate(table.columns):
            table = table.set_column(position, table.column_names[position], _storable(column))
    return table


@contextmanager
def _as_input_error(frame: Any, origin: str) -> Iterator[None]:
    """Turn the errors of converting a frame into an InputError."""
    try:
        yield
    except (pa.ArrowException, TypeError, ValueError) as error:
        kind = type(frame).__name__
        raise InputError(f"{origin}: expected a data frame, but cannot read this {kind}: {error}") from None


def _names_of(frame: pd.DataFrame) -> list[str]:
    """Return the column names as text. They must be distinct."""
    names = [str(name) for name in frame.columns.tolist()]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"several columns are called {repeated!r}")
    return names


def _has_named_index(frame: pd.DataFrame) -> bool:
    """Return whether the index holds data of its own: it has a name, and is not also a column."""
    return all(isinstance(name, str) and name not in frame.columns for name in frame.index.names)


def _as_arrow_column(column: pd.Series | pa.ChunkedArray) -> pa.ChunkedArray:
    if isinstance(column, pd.Series):
        column = pa.array(
            _convertible(column).values if column.dtype.kind != "M" else column, from_pandas=True
        )
    return _storable(column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column]))


def _convertible(column: pd.Series) -> pd.Series:
    """Replace the dtypes that Arrow has no counterpart for."""
    dtype = column.dtype
    if isinstance(dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if isinstance(dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind not in "iuf":
        # Such as the intervals of pandas.cut.
        return column.cat.rename_categories([str(level) for level in dtype.categories])
    if dtype.name == "object" and pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer"):
        return column.astype("str")
    return column


def _storable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Give strings, categories and durations one Arrow type each, whichever library made the frame."""
    kind = column.type
    if is_string(kind):
        return column.cast(pa.string())
    if pa.types.is_dictionary(kind) and is_string(kind.value_type):
        return column.cast(pa.dictionary(pa.int32(), pa.string(), kind.ordered))
    if pa.types.is_duration(kind):
        # Seconds, since the unit that a duration is stored in differs from frame to frame.
        return pa.chunked_array([pa.array(column.to_pandas().dt.total_seconds())])
    return column
