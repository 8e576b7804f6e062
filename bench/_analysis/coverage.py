"""How much of a study's grid has results in a run, and why the rest has none."""

from __future__ import annotations

from typing import NamedTuple

import duckdb

from bench._analysis.grid import ResultGrid
from bench._home import FORMAT_VERSION
from bench._store.result_rows import Coverage
from bench._store.tables import PipelineName


class _JobCounts(NamedTuple):
    """The jobs of one pipeline on one data set."""

    dataset: str
    pipeline: PipelineName
    jobs: int
    selected: int
    # Without a result, because no run asked for them.
    unasked: int


def run_coverage(database: duckdb.DuckDBPyConnection, grid: ResultGrid) -> Coverage:
    """Count the run's jobs and results, and name what a narrowed run left out."""
    counts = _job_counts(database, grid.stored.run_id)
    selected = sum(count.selected for count in counts)

    # A data set that was unavailable was not left out on purpose.
    skipped = {name for name, row in grid.stored.datasets.items() if row.skipped}
    available = [count for count in counts if count.dataset not in skipped]
    asked = [count for count in available if count.unasked < count.jobs]
    asked_datasets = {count.dataset for count in asked}
    asked_pipelines = {count.pipeline for count in asked}
    partly_asked = {
        count.dataset
        for count in available
        if count.unasked and count.dataset in asked_datasets and count.pipeline in asked_pipelines
    }

    # Shape (data sets, iterations): some job did not fail, and yet none has a score.
    is_undefined = (grid["failed"] == 0).any(axis=1) & ~grid.succeeded.any(axis=1)
    return Coverage(
        format_version=FORMAT_VERSION,
        metric=grid.metric.name,
        metric_label=grid.metric.label,
        higher_is_better=grid.metric.higher_is_better,
        jobs=sum(count.jobs for count in counts),
        selected=selected,
        results=len(grid.jobs),
        missing=selected - int(grid.jobs["selected"].sum()),
        reused=int((grid.jobs["computed_by"] != grid.stored.run_id).sum()),
        failures=int(grid.jobs["failed"].sum()),
        undefined_splits=int(is_undefined.sum()),
        undefined_datasets=[
            name for name, splits in zip(grid.datasets, is_undefined, strict=True) if splits.any()
        ],
        unasked=sum(count.unasked for count in available),
        unasked_datasets=[name for name in grid.datasets if name not in asked_datasets | skipped],
        unasked_pipelines=[str(name) for name in grid.pipelines if name not in asked_pipelines],
        partly_asked_datasets=[name for name in grid.datasets if name in partly_asked],
    )


def _job_counts(database: duckdb.DuckDBPyConnection, run_id: str) -> list[_JobCounts]:
    rows = database.execute(
        """SELECT dataset, learner, variant, count(*), count(*) FILTER (selected),
            count(*) FILTER (NOT selected AND computed_by IS NULL)
        FROM run_jobs WHERE run_id = ? GROUP BY ALL""",
        [run_id],
    ).fetchall()
    return [
        _JobCounts(dataset, PipelineName(learner, variant), jobs, selected, unasked)
        for dataset, learner, variant, jobs, selected, unasked in rows
    ]
