"""The limit on one-hot coding, which binds only the learners that take a matrix."""

from __future__ import annotations

from bench._datasets import limits
from bench._datasets.summary import DatasetSummary
from bench._errors import InputError


def require_codable(summary: DatasetSummary) -> None:
    width, rows = summary.coded_width, summary.rows
    if width <= limits.CODED_WIDTH and width * rows <= limits.CODED_CELLS:
        return
    mend = "Use fewer rows or columns"
    if summary.widest_column_levels > max(1, width / 100):
        name = summary.widest_column
        mend = f"Column {name!r} alone has {summary.widest_column_levels:,} levels: set `drop: [{name}]`"
    raise InputError(
        f"{summary.name} has {rows:,} rows and, after one-hot coding, {width:,} columns. The limits are "
        f"{limits.CODED_WIDTH:,} columns and {limits.CODED_CELLS:,} cells. {mend}, or use only learners with "
        "`input: frame`."
    )
