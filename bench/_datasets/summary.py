"""What planning and reports know of a data set without opening its table."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict

from bench._datasets.column_types import ColumnType


class DatasetSummary(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    # None until the set has been downloaded; the shape then comes from the catalog, or is zero.
    content_hash: str | None
    rows: int
    numeric: int
    categorical: int
    # Columns after one-hot coding, with missing as a level.
    coded_width: int
    classes: int
    # Empty until the set has been downloaded.
    class_counts: dict[str, int] = {}
    # The class that precision and recall are about. By default None if there are more than two.
    positive: str | None = None
    # One for each feature column, in the table's order. Empty until the set has been downloaded.
    column_types: tuple[ColumnType, ...] = ()
    # The column that adds most to `coded_width`, and how much.
    widest_column: str = ""
    widest_column_levels: int = 0
    missing_cells: int = 0
    unlabelled_rows: int = 0
    source: str = ""
    credit: str = ""
    licence: str = ""
    # What the catalog says of the set.
    caveats: tuple[str, ...] = ()
    # What reading it found: ids, leaks, dates, free text, tiny classes, rows without a label.
    warnings: tuple[str, ...] = ()
