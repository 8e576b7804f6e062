"""Parquet files."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench._datasets import limits
from bench._datasets.cells import Cells, Remarks, as_seen
from bench._datasets.reading import Reading
from bench._errors import InputError

# What pandas calls an index without a name: the rows' old positions.
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def read_parquet(path: Path, origin: str, reading: Reading, remarks: Remarks) -> Cells:
    try:
        with pq.ParquetFile(path) as file:
            # Parquet can hold billions of equal cells in a few bytes.
            if file.metadata.num_rows * file.metadata.num_columns > limits.CODED_CELLS:
                raise InputError(
                    f"{origin} has more than {limits.CODED_CELLS:,} cells, the limit. Use fewer rows."
                )
            table = file.read(use_threads=False)
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{origin} cannot be read as Parquet: {error} Save or download it again.") from None
    if not table.num_rows:
        raise InputError(f"{origin} has no rows of data.")
    remarks.notes.append("Format: Parquet.")
    table = table.select(
        [i for i, name in enumerate(table.column_names) if not _PANDAS_INDEX.fullmatch(name)]
    )
    nominal = frozenset(i for i, kind in enumerate(table.schema.types) if pa.types.is_dictionary(kind))
    names = [as_seen(name) for name in table.column_names]
    cells = Cells(origin, names, [], np.arange(1, table.num_rows + 1), "row", nominal=nominal)
    dropped = cells.find_all(reading.drop, "drop")
    for index, column in enumerate(table.columns):
        try:
            cells.columns.append(_plain(column))
        except pa.ArrowException:
            if index not in dropped:
                raise InputError(
                    f"{origin}: column {names[index]!r} holds {column.type}, which is neither a number nor "
                    f"text. Set `drop: [{names[index]}]`."
                ) from None
            cells.columns.append(pa.chunked_array([pa.nulls(len(column), pa.string())]))
    return cells


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if pa.types.is_integer(kind) or pa.types.is_float64(kind):
        return column
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        # By way of text, a single-precision 5.1 stays 5.1 and does not become 5.0999999.
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "True", "False")
    return pc.utf8_trim_whitespace(column.cast(pa.string()))
