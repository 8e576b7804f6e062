"""What planning and reports know of a data set without opening its table."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict, computed_field

from bench._datasets.column_types import ColumnType

Duplicates = Literal["keep", "drop", "group"]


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
    # Rows of the source that repeat an earlier row, and what was done with them.
    copied_rows: int = 0
    duplicates: Duplicates = "keep"
    # How many splits came with the data. They replace the study's resampling.
    official_splits: int = 0
    # Why this member of a suite takes no part, such as its being a regression task.
    left_out: str | None = None
    source: str = ""
    credit: str = ""
    licence: str = ""
    # What the catalog says of the set.
    caveats: tuple[str, ...] = ()
    # What reading it found: ids, leaks, dates, free text, tiny classes, rows without a label.
    warnings: tuple[str, ...] = ()
    # Those of the warnings that make the scores doubtful: leaks, ids and copies.
    doubts: tuple[str, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def class_labels(self) -> list[str]:
        return list(self.class_counts)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def class_rows(self) -> list[int]:
        return list(self.class_counts.values())
