"""The cells of rows to predict, from a file or a frame."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench._datasets.arrow_tables import as_arrow
from bench._datasets.cells import Cells, Remarks, fold
from bench._datasets.formats.detect import read_file
from bench._datasets.formats.parquet import table_cells
from bench._datasets.reading import Reading
from bench._datasets.source_layout import are_numbered
from bench._errors import InputError
from bench._model.columns import TrainedColumns

FRAME = "The frame"


def frame_cells(frame: Any, columns: TrainedColumns, also: tuple[str, ...] = ()) -> Cells:
    """Only the model's columns and those in `also` are looked at. An array has just the model's, in order."""
    if isinstance(frame, np.ndarray | list) and not (len(frame) and isinstance(frame[0], dict)):
        if np.ndim(frame) != 2 or np.shape(frame)[1] != len(columns.needed):
            raise InputError(
                f"Expected a data frame, or an array with {len(columns.needed)} columns in the order of "
                f"`feature_names_in_`, but got the shape {np.shape(frame)}."
            )
        frame = pd.DataFrame(frame, columns=columns.needed).infer_objects()
    elif isinstance(frame, list):
        frame = pd.DataFrame(frame)
    table, wanted = as_arrow(frame, FRAME), {fold(name) for name in (*columns.needed, *also)}
    places = [place for place, name in enumerate(table.column_names) if fold(name) in wanted]
    columns.require_among(table.column_names, FRAME)
    return table_cells(table.select(places).replace_schema_metadata(), FRAME, Reading())


def file_cells(path: Path, columns: TrainedColumns, given: Reading, remarks: Remarks) -> Cells:
    """The file may be laid out in another way than the training file, or be in another format."""
    layout = columns.layout
    # A name that the header must hold tells it from title lines and from rows of data.
    landmark = columns.needed[0] if layout.has_header else None
    reading = Reading(target=landmark, missing=layout.missing).amended(given)
    if layout.encoding and not given.encoding:
        as_in_training = reading.amended(Reading(encoding=layout.encoding))
        reading = as_in_training if _attempt(path, as_in_training) else reading
    if layout.has_header or given.columns or given.header:
        return read_file(path, reading, remarks)
    found = _attempt(path, reading)
    if found and not are_numbered(found.names) and found.find_present(columns.needed):
        return found
    cells = (
        found
        if found and are_numbered(found.names)
        else read_file(path, reading.amended(Reading(header=False)), remarks)
    )
    cells.names = _names_by_place(cells, columns)
    return cells


def _attempt(path: Path, reading: Reading) -> Cells | None:
    try:
        return read_file(path, reading, Remarks())
    except InputError:
        return None


def _names_by_place(cells: Cells, columns: TrainedColumns) -> list[str]:
    """A file without a header has the training file's columns, with or without the target."""
    every = list(columns.layout.columns)
    for names in (every, [name for name in every if name != columns.layout.target]):
        if len(names) == len(cells.names):
            return names
    raise InputError(
        f"{cells.origin} has {len(cells.names)} columns and no header. It needs the {len(every)} columns of "
        "the training file in their order, of which only the target may be left out."
    )
