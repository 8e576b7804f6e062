"""The tables of a run's coverage, failures and warnings, and of what changed since earlier runs."""

from __future__ import annotations

from bench._store.analysis_tables.columns import (
    ERROR,
    FAILURES,
    LEARNER,
    METRIC,
    SECONDS,
    run_table,
)
from bench._store.tables import DATASET, PIPELINE

COVERAGE = run_table(
    "run_coverage",
    "One row per run with statistics: how much of the study has results.",
    {
        "jobs": ("BIGINT", "Jobs in the study's whole grid"),
        "selected": ("BIGINT", "Jobs that the run was asked for"),
        "results": ("BIGINT", "Jobs of the whole grid that have a result"),
        "missing": ("BIGINT", "Selected jobs without a result; above 0, the study is incomplete"),
        "reused": ("BIGINT", "Results that another run computed"),
        **FAILURES,
        "previous_run_id": ("VARCHAR", "The study's last finished run before this one"),
        **METRIC,
        "metric_label": ("VARCHAR", "What sentences call the metric"),
        "higher_is_better": ("BOOLEAN", "The metric's direction"),
        "undefined_splits": ("BIGINT", "Splits on which the metric is undefined for every successful job"),
        "undefined_datasets": ("VARCHAR[]", "The data sets that have such splits"),
        "unasked": ("BIGINT", "Jobs without a result because the run was narrowed"),
        "unasked_datasets": ("VARCHAR[]", "Data sets that have only such jobs"),
        "unasked_pipelines": ("VARCHAR[]", "Pipelines that have only such jobs"),
        "partly_asked_datasets": ("VARCHAR[]", "Data sets on which the other pipelines have some"),
    },
)
FAILURE_CAUSES = run_table(
    "run_failures",
    "Failed jobs by learner and cause. Messages that differ only in numbers or quoted names count as one.",
    {
        **LEARNER,
        "status": ("VARCHAR", "failed or timeout"),
        "message": ("VARCHAR", "The message of one such job"),
        "job_key": ("VARCHAR", "That job, for benchgrid replay"),
        "jobs": ("BIGINT", "Jobs with this cause"),
        "datasets": ("VARCHAR[]", "Their data sets"),
        "variants": ("VARCHAR[]", "Their variants"),
    },
)
WARNINGS = run_table(
    "run_warnings",
    "What successful jobs warned of, by learner and cause, and the searches that a time limit ended.",
    {
        **LEARNER,
        "kind": ("VARCHAR", "warning or cut_short"),
        **{
            name: FAILURE_CAUSES.columns[name]
            for name in ("message", "job_key", "jobs", "datasets", "variants")
        },
    },
)
EDITS = run_table(
    "run_edits",
    "How the study differs from the previous finished run.",
    {
        "kind": ("VARCHAR", "data, code, settings, protocol, library, added or removed"),
        "detail": ("VARCHAR", "What changed, from what to what"),
        "dataset": ("VARCHAR", "The data set concerned; NULL for all"),
        "pipelines": ("VARCHAR[]", "The pipelines concerned; empty for all"),
    },
)
CHANGES = run_table(
    "run_changes",
    "Scores, times and failures that were computed anew and differ from the last run that has them.",
    {
        **DATASET,
        **PIPELINE,
        "measure": ("VARCHAR", "The metric's name, train_seconds, predict_seconds or failures"),
        "iterations": ("BIGINT", "Splits compared"),
        "before": ("DOUBLE", "Mean in the previous run"),
        "after": ("DOUBLE", "Mean in this run"),
        "failures_before": ("BIGINT", "Failed jobs in the previous run"),
        "failures_after": ("BIGINT", "Failed jobs in this run"),
        "cause": ("VARCHAR", "The edits that can explain it; NULL if the same jobs only ran again"),
        "p": ("DOUBLE", "p-value of the change; NULL without a cause, and for times of other processors"),
        "holm_p": ("DOUBLE", "p with Holm's adjustment over the run's scores, or over its times"),
        "verdict": ("VARCHAR", "worse (a regression), better or tie; by holm_p, but failures need no test"),
        "previous_run_id": ("VARCHAR", "The run that before describes"),
    },
)
TRENDS = run_table(
    "run_trends",
    "Each pipeline in the study's recent runs, averaged over the same data sets.",
    {
        "past_run_id": ("VARCHAR", "The run that the point describes: this one or an earlier one"),
        "started_at": ("TIMESTAMP", "When that run was planned, in UTC"),
        **PIPELINE,
        "datasets": ("BIGINT", "Data sets in the means"),
        "error": ERROR["error"],
        **SECONDS,
        **METRIC,
        "score": ("DOUBLE", "Its mean, with failed jobs as the majority guess"),
        **FAILURES,
    },
)

TABLES = (COVERAGE, FAILURE_CAUSES, WARNINGS, EDITS, CHANGES, TRENDS)
