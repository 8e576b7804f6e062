"""The reader of Parquet files, and the conversion of any Arrow table to a `RawTable`."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench import _limits as limits
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.long_integers import from_decimals
from bench._formats.options import ReadOptions
from bench._formats.raw_table import NoRowsError, RawTable, normalise_text

# In the metadata of a file that holds a data frame: the names of its columns of strings.
FRAME_STRINGS = b"benchgrid.strings"
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def read_parquet(path: Path, origin: str, options: ReadOptions, diagnostics: Diagnostics) -> RawTable:
    """Read a Parquet file, checking its size before its values are loaded."""
    try:
        with pq.ParquetFile(path) as file:
            # Parquet can hold billions of equal cells in a few bytes.
            limits.require_cells(file.metadata.num_rows, file.metadata.num_columns, origin)
            table = file.read(use_threads=False)
        table.validate(full=True)
        diagnostics.format.append("Format: Parquet.")
        return from_arrow(table, origin, options)
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise InputError(f"{origin} cannot be read as Parquet: {error} Save or download it again.") from None


def from_arrow(table: pa.Table, origin: str, options: ReadOptions) -> RawTable:
    """Convert an Arrow table to a raw table. If pandas made it, its index is no feature."""
    if not table.num_rows:
        raise NoRowsError(f"{origin} has no rows of data.")
    # An index without a name holds only the rows' old positions.
    table = table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
    raw = RawTable(
        origin, list(map(normalise_text, table.column_names)), [], np.arange(1, table.num_rows + 1), "row"
    )
    metadata = table.schema.pandas_metadata or {"columns": [], "index_columns": []}
    raw.ignored = raw.find_present(name for name in metadata["index_columns"] if isinstance(name, str))
    # Parquet keeps categories of text only. Of the others, pandas leaves a note.
    pandas_categories = [
        str(entry["name"]) for entry in metadata["columns"] if entry["pandas_type"] == "categorical"
    ]
    dictionaries = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    raw.nominal = raw.find_present(map(normalise_text, pandas_categories + dictionaries))
    raw.strings = raw.find_present(json.loads((table.schema.metadata or {}).get(FRAME_STRINGS, "[]")))
    raw.stored_as_text = frozenset(index for index, kind in enumerate(table.schema.types) if is_string(kind))
    unused = raw.find_all(options.drop, "drop") | raw.ignored
    for index, (name, column) in enumerate(zip(raw.names, table.columns, strict=True)):
        try:
            raw.columns.append(to_raw_values(column))
        except pa.ArrowException:
            if index not in unused:
                raise InputError(
                    f"{origin}: column {name!r} holds {column.type}, which is neither a number nor text. "
                    f"Set `drop: [{name}]`."
                ) from None
            raw.columns.append(pa.chunked_array([pa.nulls(len(column), pa.string())]))
    return raw


def is_string(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def to_raw_values(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert any Arrow type to one that a raw table holds: integers, floats or trimmed text."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return to_raw_values(column.cast(kind.value_type))
    if pa.types.is_integer(kind) or pa.types.is_float64(kind):
        return column
    if pa.types.is_decimal(kind):
        return from_decimals(column)
    if pa.types.is_duration(kind):
        # In seconds, as from a frame or a database: the unit that is stored differs from file to file.
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), _PER_SECOND[kind.unit])
    if pa.types.is_floating(kind):
        # By way of text, a single-precision 5.1 stays 5.1 and does not become 5.0999999.
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "True", "False")
    return pc.utf8_trim_whitespace(column.cast(pa.string()))
