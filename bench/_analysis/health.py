"""How much of a study has results, and what its jobs failed of or warned of."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import duckdb

from bench._analysis.grid import ResultGrid
from bench._home import FORMAT_VERSION
from bench._store.result_rows import Cause, Coverage, FailureCause, LearnerMessage
from bench._store.tables import PipelineName

# Messages of one cause differ in counts and in quoted names.
_DETAIL = re.compile(r"'[^']*'|\"[^\"]*\"|\d+(?:\.\d+)?")


def coverage(database: duckdb.DuckDBPyConnection, grid: ResultGrid) -> Coverage:
    cells = database.execute(
        """SELECT dataset, learner, variant, count(*), count(*) FILTER (selected),
            count(*) FILTER (NOT selected AND computed_by IS NULL)
        FROM run_jobs WHERE run_id = ? GROUP BY ALL""",
        [grid.stored.run_id],
    ).fetchall()
    selected = sum(cell[4] for cell in cells)
    # What has no result because no run asked for it. A data set that was unavailable is not meant.
    skipped = {name for name, row in grid.stored.datasets.items() if row.skipped}
    counts = [
        (name, PipelineName(*pipeline), jobs, unasked)
        for name, *pipeline, jobs, _, unasked in cells
        if name not in skipped
    ]
    datasets = {name for name, _, jobs, unasked in counts if unasked < jobs}
    pipelines = {pipeline for _, pipeline, jobs, unasked in counts if unasked < jobs}
    partial = {
        name
        for name, pipeline, _, unasked in counts
        if unasked and name in datasets and pipeline in pipelines
    }
    is_undefined = (grid["failed"] == 0).any(axis=1) & ~grid.succeeded.any(axis=1)
    return Coverage(
        format_version=FORMAT_VERSION,
        metric=grid.metric.name,
        metric_label=grid.metric.label,
        higher_is_better=grid.metric.higher_is_better,
        jobs=sum(cell[3] for cell in cells),
        selected=selected,
        results=len(grid.jobs),
        missing=selected - int(grid.jobs["selected"].sum()),
        reused=int((grid.jobs["computed_by"] != grid.stored.run_id).sum()),
        failures=int(grid.jobs["failed"].sum()),
        undefined_splits=int(is_undefined.sum()),
        undefined_datasets=[
            name for name, splits in zip(grid.datasets, is_undefined, strict=True) if splits.any()
        ],
        unasked=sum(unasked for *_, unasked in counts),
        unasked_datasets=[name for name in grid.datasets if name not in datasets | skipped],
        unasked_pipelines=[str(name) for name in grid.pipelines if name not in pipelines],
        partly_asked_datasets=[name for name in grid.datasets if name in partial],
    )


def causes(grid: ResultGrid) -> Iterator[Cause]:
    """Of failures, and of warnings. The commonest comes first."""
    jobs = grid.jobs[["job_key", "dataset", "learner", "variant", "status", "message", "warnings"]]
    failed, stopped = grid.jobs["failed"], grid.jobs["cut_short"].fillna(False).astype(bool)
    for status, cause in _gathered((job, job.status, job.message) for job in jobs[failed].itertuples()):
        yield FailureCause(**vars(cause), status=status)
    warned = jobs[~failed & jobs["warnings"].notna()].itertuples()
    notices = [(job, "warning", message) for job in warned for message in job.warnings]
    notices += [
        (job, "cut_short", "time_limit ended the search") for job in jobs[~failed & stopped].itertuples()
    ]
    for kind, cause in _gathered(notices):
        yield LearnerMessage(**vars(cause), kind=kind)


def _gathered(notices: Iterable[tuple[Any, str, object]]) -> Iterator[tuple[str, Cause]]:
    """From each job, with the kind and the text of its message."""
    found: dict[tuple[str, str, str], dict[int, tuple[Any, str]]] = defaultdict(dict)
    for job, kind, given in notices:
        message = given if isinstance(given, str) and given.strip() else "no message"
        found[job.learner, kind, _DETAIL.sub("", message.strip().splitlines()[0])].setdefault(
            job.Index, (job, message)
        )
    for (learner, kind, _), alike in sorted(found.items(), key=lambda item: -len(item[1])):
        jobs, messages = zip(*alike.values(), strict=True)
        yield (
            kind,
            Cause(
                learner=learner,
                message=messages[0],
                job_key=jobs[0].job_key,
                jobs=len(jobs),
                datasets=sorted({job.dataset for job in jobs}),
                variants=sorted({job.variant for job in jobs}),
            ),
        )
