"""How much of a study has results, and what is missing."""

from __future__ import annotations

import duckdb

from bench._analysis.grid import ResultGrid
from bench._analysis.names import PipelineName, Row


def coverage(database: duckdb.DuckDBPyConnection, grid: ResultGrid) -> Row:
    """The row of run_coverage."""
    run_id = grid.stored.run_id
    [(jobs, selected)] = database.execute(
        "SELECT count(*), count(*) FILTER (selected) FROM run_jobs WHERE run_id = ?", [run_id]
    ).fetchall()
    has_success = (grid["failed"] == 0).any(axis=1)
    is_undefined = has_success & ~grid.earned.any(axis=1)
    return {
        "metric": grid.metric.name,
        "metric_label": grid.metric.label,
        "higher_is_better": grid.metric.higher_is_better,
        "jobs": jobs,
        "selected": selected,
        "results": len(grid.jobs),
        "missing": selected - int(grid.jobs["selected"].sum()),
        "reused": int((grid.jobs["computed_by"] != run_id).sum()),
        "failures": int(grid.jobs["failed"].sum()),
        "undefined_splits": int(is_undefined.sum()),
        "undefined_datasets": [
            name for name, splits in zip(grid.datasets, is_undefined, strict=True) if splits.any()
        ],
        **_narrowing(database, grid),
    }


def _narrowing(database: duckdb.DuckDBPyConnection, grid: ResultGrid) -> Row:
    """What has no result because no run asked for it. A data set that was unavailable is not meant."""
    skipped = {row["dataset"] for row in grid.dataset_rows if row["skipped"]}
    cells = database.execute(
        """SELECT dataset, learner, variant, count(*), count(*) FILTER (NOT selected AND computed_by IS NULL)
        FROM run_jobs WHERE run_id = ? GROUP BY ALL""",
        [grid.stored.run_id],
    ).fetchall()
    counts = {
        (dataset, PipelineName(learner, variant)): (jobs, unasked)
        for dataset, learner, variant, jobs, unasked in cells
        if dataset not in skipped
    }
    asked = [cell for cell, (jobs, unasked) in counts.items() if unasked < jobs]
    datasets, pipelines = {dataset for dataset, _ in asked}, {pipeline for _, pipeline in asked}
    partial = {
        dataset
        for (dataset, pipeline), (_, unasked) in counts.items()
        if unasked and dataset in datasets and pipeline in pipelines
    }
    return {
        "unasked": sum(unasked for _, unasked in counts.values()),
        "unasked_datasets": [name for name in grid.datasets if name not in datasets | skipped],
        "unasked_pipelines": [str(name) for name in grid.pipelines if name not in pipelines],
        "partly_asked_datasets": [name for name in grid.datasets if name in partial],
    }
