"""What planning writes: the workers' files, and the tables that describe the run."""

from __future__ import annotations

import json
from collections.abc import Sequence
from importlib import metadata

import pyarrow as pa

from bench._analysis.renamed_datasets import earlier_names
from bench._atomic import write_text
from bench._columns.schema import Schema
from bench._datasets.table import Table
from bench._hashing import digest
from bench._methods import registry
from bench._monitoring.profile import Profile, is_monitored, keep_snapshot, profile_of
from bench._runs.pending_jobs import PendingJobs
from bench._runs.planning.fetching import StudyDataset
from bench._runs.planning.grid import JobGrid
from bench._runs.request import Request
from bench._runs.state import Run, RunState, utc
from bench._secrets import masked_settings
from bench._store.history_rows import Publication
from bench._store.run_tables import read_rows, runs_by_study, write_run_table
from bench._store.scores import metric_rows
from bench._store.tables import ColumnRow, DatasetRow, ExternalScore
from bench._study.identity import options
from bench._study.loading import StudyFile
from bench._study.named_pipelines import NamedPipeline
from bench._study.resolving import Resolved
from bench._study.spec import Study
from bench._study.user_code import UserCode
from bench._worker.environment import environment_text
from bench._worker.plan import Plan, TableView


def plan_of(run_id: str, study: Study, resolved: Resolved, datasets: Sequence[StudyDataset]) -> Plan:
    """Build what the workers are told of the run."""
    return Plan(
        run_id=run_id,
        seed=study.seed,
        resampling=study.resampling,
        pipelines=tuple(named.pipeline for named in resolved.pipelines),
        job_timeout=study.job_timeout,
        outputs=tuple(study.store.wanted),
        metrics=dict(resolved.metrics.items()),
        explain=study.explain,
        views=tuple(
            TableView(
                table_schema=dataset.summary.table_schema,
                positive=dataset.summary.positive,
                resampling=study.resampling.applied_to(dataset.summary),
            )
            for dataset in datasets
        ),
    )


def write_worker_files(run: Run, worker_plan: Plan, resolved: Resolved, grid: JobGrid) -> None:
    """Write the plan, the user's code and the pending jobs into the run's folder."""
    write_text(run.workspace.plan, worker_plan.to_json())
    # Workers run the source that was hashed, whatever is edited meanwhile.
    UserCode(resolved.files).write(run.workspace.user_code)
    PendingJobs(grid.pending, grid.forecast_seconds, worker_plan.pipelines).write(run)


def write_manifest(
    run: Run,
    state: RunState,
    request: Request,
    file: StudyFile,
    datasets: Sequence[StudyDataset],
    resolved: Resolved,
    grid: JobGrid,
    versions: dict[str, str],
    published: Sequence[ExternalScore],
) -> None:
    """Write the tables that describe the run: its jobs, data sets, columns, pipelines and metrics."""
    home, study = run.home, file.study
    run_columns = {"study": state.study, "run_id": run.run_id}
    size = len(grid.columns["job_key"])
    jobs = pa.table({name: pa.repeat(value, size) for name, value in run_columns.items()} | grid.columns)
    write_run_table(home, run.run_id, "run_jobs", jobs)
    metrics = {
        problem_type: json.dumps(masked_settings(metric.model_dump(mode="json", exclude_defaults=True)))
        for problem_type, metric in resolved.metrics.items()
    }
    dataset_rows = [
        run_columns
        | dataset.summary.model_dump(exclude={"table_schema"})
        | {
            "dataset": dataset.summary.name,
            "skipped": dataset.skipped,
            "decisions": (*dataset.summary.notes, *splits.notes),
            "metric": metrics[resolved.problem_type(dataset.summary)] if len(metrics) > 1 else None,
            "profile": profile,
            "resampling": json.dumps(study.resampling.applied_to(dataset.summary).describe()),
            "features": dataset.summary.features,
        }
        for dataset, splits, profile in zip(
            datasets, grid.splits, _profiles(run, study, datasets), strict=True
        )
    ]
    # A learner that serves both tasks is described by the first.
    first_type = next(iter(metrics))
    write_run_table(home, run.run_id, "run_datasets", dataset_rows)
    column_rows = [
        run_columns | vars(row)
        for dataset in datasets
        for row in _column_rows(dataset.summary.name, dataset.summary.table_schema)
    ]
    write_run_table(home, run.run_id, ColumnRow.schema.name, column_rows)
    pipeline_rows: list[dict[str, object]] = [
        run_columns | _pipeline_row(named, position, versions)
        for position, named in enumerate(resolved.pipelines)
        if named.problem_type == first_type
    ]
    write_run_table(home, run.run_id, "run_pipelines", pipeline_rows)
    write_run_table(
        home, run.run_id, "run_metrics", [run_columns | row for row in _metric_rows(datasets, resolved)]
    )
    if published:
        write_run_table(
            home, run.run_id, ExternalScore.schema.name, [run_columns | vars(row) for row in published]
        )
    if study.publish is not None:
        pending = Publication.to_arrow([Publication.pending()], state.study, run.run_id)
        write_run_table(home, run.run_id, Publication.schema.name, pending)
    applied = {row["resampling"] for row in dataset_rows}
    # Last, because this table is what makes the run known to the database.
    run_row = {
        "state": state.state,
        "started_at": utc(state.started_at),
        "cluster": state.cluster_name,
        "description": masked_settings(study.description),
        "definition": file.text,
        "origin": file.origin,
        "seed": study.seed,
        "seeds": study.seeds,
        "resampling": next(iter(applied)) if len(applied) == 1 else json.dumps(study.resampling.describe()),
        "tuning": json.dumps(study.tuning.describe()),
        "metric": metrics[first_type],
        "compare": study.compare.model_dump_json(),
        "explain": study.explain.model_dump_json(),
        "external_citation": study.external_scores and study.external_scores.citation,
        "fresh": request.fresh,
        "benchgrid_version": metadata.version("benchgrid"),
    }
    write_run_table(home, run.run_id, "runs", [run_columns | run_row])


def _pipeline_row(named: NamedPipeline, position: int, versions: dict[str, str]) -> dict[str, object]:
    """Describe a pipeline for `run_pipelines`, without secrets."""
    pipeline = named.pipeline
    return {
        "learner": named.learner,
        "variant": pipeline.variant,
        "position": position,
        "uses": named.uses,
        "form": pipeline.form,
        "fixed": _masked_json(pipeline.fixed),
        "space": _masked_json(pipeline.described_space()),
        "code": digest(pipeline.code),
        "environment": environment_text(pipeline.libraries, versions),
        "tuning": json.dumps(pipeline.tuning.describe()) if pipeline.is_tuned else None,
        "options": json.dumps(masked_settings(options(pipeline)), sort_keys=True),
    }


def _metric_rows(datasets: Sequence[StudyDataset], resolved: Resolved) -> list[dict[str, object]]:
    """List the metrics that each data set is scored by: its task's built-in ones, and the study's."""
    study_metrics = {problem_type: metric.method() for problem_type, metric in resolved.metrics.items()}
    rows: list[dict[str, object]] = []
    for dataset in datasets:
        summary = dataset.summary
        metrics = (*registry.builtin_metrics(summary.task), study_metrics[resolved.problem_type(summary)])
        by_id = {metric.id: metric for metric in metrics}
        rows += map(vars, metric_rows(summary.name, summary.positive, by_id.values()))
    return rows


def _column_rows(dataset: str, schema: Schema) -> list[ColumnRow]:
    """Describe each column of a data set for the view `columns`."""
    return [
        ColumnRow(
            dataset=dataset,
            position=position,
            name=column.name,
            kind=column.kind,
            role=column.role,
            reason=column.reason,
        )
        for position, column in enumerate(schema.columns)
    ]


def _profiles(run: Run, study: Study, datasets: Sequence[StudyDataset]) -> list[str | None]:
    """Return each data set's drift profile as JSON. One that the run leaves out keeps its last."""
    if not is_monitored(study):
        return [None] * len(datasets)
    home = run.home
    earlier = runs_by_study(home).get(study.name, [])
    rows = {row.dataset: row for row in read_rows(home, earlier[-1], DatasetRow)} if earlier else {}
    names = earlier_names(rows.values(), [dataset.summary for dataset in datasets])
    profiles: list[str | None] = []
    for dataset in datasets:
        text = rows[names[dataset.summary.name]].profile if dataset.summary.name in names else None
        profile = Profile.model_validate_json(text) if text else None
        if dataset.selected:
            table = Table.read(home.table(str(dataset.summary.content_hash)))
            profile = profile_of(table, dataset.summary, study, profile)
        if profile and profile.snapshot and home.table(profile.snapshot).exists():
            keep_snapshot(home, run.run_id, profile.snapshot)
        profiles.append(profile.model_dump_json(exclude_defaults=True) if profile else None)
    return profiles


def _masked_json(parameters: dict[str, object]) -> str:
    return json.dumps(masked_settings(parameters, are_parameters=True), sort_keys=True)
