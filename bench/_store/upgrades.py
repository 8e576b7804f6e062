"""The only code that knows how older formats stored their tables. Files stay, and are read as new ones.

Format 1 had no checksums, no other metric than error, and no scores but five columns of a record.
Format 2 kept those columns beside `score_values`, and gave the error a twin of every column of scores. It
had only classes for targets, and counted them in a record in place of `training_summary` and `truth`.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SCORE_COLUMNS = ("error", "accuracy", "f1", "auc", "cross_entropy")
# The columns of an older record that each of today's is made from.
_SOURCES = {
    "score_ids": ("score_values", *_SCORE_COLUMNS),
    "score_values": ("score_ids", *_SCORE_COLUMNS),
    "inner_score": ("inner_error",),
    "trace_score": ("trace_error",),
    "tuned_by": ("inner_error",),
    "training_summary": ("train_class_rows",),
    "truth": ("test_class_rows",),
}
# What was the only possibility before a run's table had the column.
_ONCE_IMPLIED = {"runs": ("metric", '{"name": "error"}'), "run_datasets": ("task", "classification")}
_ERROR_TWINS = {
    f"score{end}": f"error{end}" for end in ("", "_low", "_high", "_min", "_q1", "_median", "_q3", "_max")
} | {"basic_score": "basic_error", "inner_score": "inner_error"}

# Views read traces from the files in place, so this upgrade is in SQL. Some file must have the column.
TRACE_SCORE = "coalesce(trace_score, trace_error)"
TRACE_ERROR = pa.field("trace_error", pa.list_(pa.float64()))


def record_columns(wanted: Sequence[str]) -> set[str]:
    """What to read of a file, so that `upgraded_records` can give the wanted columns."""
    return {*wanted, *(source for name in wanted for source in _SOURCES.get(name, ()))}


def upgraded_records(records: pa.Table) -> pa.Table:
    columns = dict(zip(records.column_names, records.columns, strict=True))
    if "error" in columns:
        absent = [None] * len(records)
        ids, values = (
            columns[name].to_pylist() if name in columns else absent for name in ("score_ids", "score_values")
        )
        own = zip(*(columns[name].to_pylist() for name in _SCORE_COLUMNS), strict=True)
        columns["score_ids"] = pa.array(
            [[*_SCORE_COLUMNS, *(each or ())] for each in ids], pa.list_(pa.string())
        )
        columns["score_values"] = pa.array(
            [[*first, *(rest or ())] for first, rest in zip(own, values, strict=True)], pa.list_(pa.float64())
        )
    for new, old in (("inner_score", "inner_error"), ("trace_score", "trace_error")):
        if old in columns:
            columns[new] = pc.coalesce(columns.get(new, columns[old]), columns[old])
    if "inner_error" in columns:
        by_error = pc.if_else(columns["inner_error"].is_valid(), "error", None)
        columns["tuned_by"] = pc.coalesce(columns.get("tuned_by", by_error), by_error)
    if "train_class_rows" in columns and "training_summary" not in columns:
        columns["training_summary"] = columns["train_class_rows"]
    if "test_class_rows" in columns and "truth" in columns and columns["truth"].null_count:
        pairs = zip(columns["truth"].to_pylist(), columns["test_class_rows"].to_pylist(), strict=True)
        filled = [
            truth or (counts and np.repeat(range(len(counts)), counts).tolist()) for truth, counts in pairs
        ]
        columns["truth"] = pa.array(filled, pa.list_(pa.int32()))
    return pa.table(columns)


def upgraded_run_table(name: str, table: pa.Table) -> pa.Table:
    """Format 1 named no metric in its verdicts, since all went by error."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    if name == "run_datasets" and "inferred" not in columns:
        columns |= _two_kinds_of_remark(table)
    if name in _ONCE_IMPLIED:
        column, implied = _ONCE_IMPLIED[name]
        stated = columns.get(column, pa.nulls(len(table), pa.string()))
        return pa.table(columns | {column: stated.fill_null(implied)})
    twins = {new: columns[old] for new, old in _ERROR_TWINS.items() if old in columns}
    signs = ("metric", "tuned_by", "gain")
    is_named = any(each in columns and columns[each].null_count < len(table) for each in signs)
    if is_named or not (twins or "error_difference" in columns or name == "run_coverage"):
        return table
    by_error = {"metric": "error", "metric_label": "error", "tuned_by": "error", "higher_is_better": False}
    if "error_difference" in columns:
        twins["gain"] = pc.negate(columns["error_difference"])
    if "reduction" in columns:
        twins["gain"] = columns["reduction"]
    return pa.table(
        {each: pa.repeat(value, len(table)) for each, value in by_error.items()}
        | {each: values for each, values in columns.items() if each not in by_error}
        | twins
    )


def _two_kinds_of_remark(datasets: pa.Table) -> dict[str, pa.Array]:
    """Up to format 3, only the warnings that were listed as `doubts` too were warnings in today's sense."""
    rows, texts = datasets.to_pylist(), pa.list_(pa.string())
    warnings = [row.get("doubts") or [] for row in rows]
    notes = [
        [*(row.get("decisions") or []), *(text for text in row.get("warnings") or [] if text not in serious)]
        for row, serious in zip(rows, warnings, strict=True)
    ]
    return {"warnings": pa.array(warnings, texts), "decisions": pa.array(notes, texts)}


def is_stale(status: str, notes: str | None, values: Sequence[object], *, tunes_learner: bool) -> bool:
    """Whether a record of format 1 must be computed again. `values` are its pipeline's settings.

    That format spoilt mappings and tuples among them, and took a search without a score for a result.
    """
    if status == "failed":
        return any(isinstance(value, dict | list) for value in values)
    return tunes_learner and "no point could be scored" in (notes or "")


def unlisted_report_files(folder: Path) -> set[str]:
    """Format 1 kept no list of a report's files, but wrote each table and each figure in two formats."""
    return {
        each.relative_to(folder).as_posix()
        for pattern, suffix in (("tables/*.csv", ".tex"), ("figures/*.svg", ".pdf"))
        for path in folder.glob(pattern)
        if path.with_suffix(suffix).exists()
        for each in (path, path.with_suffix(suffix))
    }
