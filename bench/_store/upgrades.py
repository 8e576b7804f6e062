"""The only code that knows how older formats stored their tables. Files stay, and are read as new ones.

Format 1 had no checksums, no other metric than error, and no scores but five columns of a record.
Format 2 kept those columns beside `score_values`, and had an `error` column beside each `score` column. It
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
_IMPLIED_VALUES = {
    "runs": ("metric", '{"name": "error"}'),
    "run_datasets": ("task", "classification"),
    "run_jobs": ("seed", 0),
}
# For each of today's columns of scores, the column that held it while error was the only metric.
_ERROR_COLUMNS = {
    f"score{suffix}": f"error{suffix}"
    for suffix in ("", "_low", "_high", "_min", "_q1", "_median", "_q3", "_max")
} | {"basic_score": "basic_error", "inner_score": "inner_error"}

# Views read traces from the files in place, so this upgrade is in SQL. Some file must have the column.
TRACE_SCORE = "coalesce(trace_score, trace_error)"
TRACE_ERROR = pa.field("trace_error", pa.list_(pa.float64()))


def record_columns(wanted: Sequence[str]) -> set[str]:
    """Return what to read of a file, so that `upgraded_records` can give the wanted columns."""
    return {*wanted, *(source for name in wanted for source in _SOURCES.get(name, ()))}


def upgraded_records(records: pa.Table) -> pa.Table:
    """Add today's columns to records of an older format, as far as their sources were read."""
    columns = dict(zip(records.column_names, records.columns, strict=True))
    if "error" in columns:
        columns |= _scores_as_lists(records)
    for new, old in (("inner_score", "inner_error"), ("trace_score", "trace_error")):
        if old in columns:
            columns[new] = pc.coalesce(columns.get(new, columns[old]), columns[old])
    if "inner_error" in columns:
        by_error = pc.if_else(columns["inner_error"].is_valid(), "error", None)
        columns["tuned_by"] = pc.coalesce(columns.get("tuned_by", by_error), by_error)
    if "train_class_rows" in columns and "training_summary" not in columns:
        columns["training_summary"] = columns["train_class_rows"]
    if "test_class_rows" in columns and "truth" in columns and columns["truth"].null_count:
        columns["truth"] = _labels_from_counts(records)
    return pa.table(columns)


def _scores_as_lists(records: pa.Table) -> dict[str, pa.Array]:
    """Put the five columns of scores at the front of `score_ids` and `score_values`."""

    def lists(name: str) -> list[list[object]]:
        if name not in records.column_names:
            return [[]] * len(records)
        return [items or [] for items in records[name].to_pylist()]

    five_scores = zip(*(records[name].to_pylist() for name in _SCORE_COLUMNS), strict=True)
    ids = [[*_SCORE_COLUMNS, *further] for further in lists("score_ids")]
    values = [[*five, *further] for five, further in zip(five_scores, lists("score_values"), strict=True)]
    return {
        "score_ids": pa.array(ids, pa.list_(pa.string())),
        "score_values": pa.array(values, pa.list_(pa.float64())),
    }


def _labels_from_counts(records: pa.Table) -> pa.Array:
    """Return `truth`, with labels in class order where a record only counted its test rows by class."""
    filled = []
    for y_true, counts in zip(
        records["truth"].to_pylist(), records["test_class_rows"].to_pylist(), strict=True
    ):
        if not y_true:
            y_true = np.repeat(range(len(counts)), counts).tolist() if counts else counts
        filled.append(y_true)
    return pa.array(filled, pa.list_(pa.int32()))


def upgraded_run_table(name: str, table: pa.Table) -> pa.Table:
    """Add today's columns to a run's table of an older format."""
    if name not in _IMPLIED_VALUES:
        return _with_metric(name, table)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    if name == "run_datasets" and "inferred" not in columns:
        columns |= _two_kinds_of_remark(table)
    column, implied = _IMPLIED_VALUES[name]
    stated = columns.get(column, pa.nulls(len(table), pa.scalar(implied).type))
    return pa.table(columns | {column: stated.fill_null(implied)})


def _with_metric(name: str, table: pa.Table) -> pa.Table:
    """Name the metric in verdicts of format 1, which all went by error, and copy their errors to scores."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    scores = {new: columns[old] for new, old in _ERROR_COLUMNS.items() if old in columns}
    has_verdicts = bool(scores) or "error_difference" in columns or name == "run_coverage"
    is_newer = any(
        column in columns and columns[column].null_count < len(table)
        for column in ("metric", "tuned_by", "gain")
    )
    if is_newer or not has_verdicts:
        return table
    if "error_difference" in columns:
        scores["gain"] = pc.negate(columns["error_difference"])
    if "reduction" in columns:
        scores["gain"] = columns["reduction"]
    constants = {"metric": "error", "metric_label": "error", "tuned_by": "error", "higher_is_better": False}
    metric = {column: pa.repeat(value, len(table)) for column, value in constants.items()}
    return pa.table(columns | metric | scores)


def _two_kinds_of_remark(datasets: pa.Table) -> dict[str, pa.Array]:
    """Sort older remarks on data sets into warnings and notes, whose column is `decisions`.

    Up to format 3, only the warnings that were listed as `doubts` too were warnings in today's sense.
    """
    warnings = []
    notes = []
    for row in datasets.to_pylist():
        doubts = row.get("doubts") or []
        harmless = [text for text in row.get("warnings") or [] if text not in doubts]
        warnings.append(doubts)
        notes.append([*(row.get("decisions") or []), *harmless])
    texts = pa.list_(pa.string())
    return {"warnings": pa.array(warnings, texts), "decisions": pa.array(notes, texts)}


def is_stale(status: str, notes: str | None, values: Sequence[object], *, tunes_learner: bool) -> bool:
    """Return whether a record of format 1 must be computed again. `values` are its pipeline's settings.

    That format corrupted mappings and tuples among them, and took a search without a score for a result.
    """
    if status == "failed":
        return any(isinstance(value, dict | list) for value in values)
    # The stored text is the only sign of such a search.
    return tunes_learner and "no point could be scored" in (notes or "")


def unlisted_report_files(folder: Path) -> set[str]:
    """Return the files of a report of format 1.

    That format kept no list of them, but wrote each table and each figure in two formats.
    """
    files = []
    for pattern, second_suffix in (("tables/*.csv", ".tex"), ("figures/*.svg", ".pdf")):
        for path in folder.glob(pattern):
            if path.with_suffix(second_suffix).exists():
                files += [path, path.with_suffix(second_suffix)]
    return {path.relative_to(folder).as_posix() for path in files}
