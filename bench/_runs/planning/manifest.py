"""What planning writes down: the orders for workers, and the tables that describe the run."""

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
from bench._store.result_rows import Publication
from bench._store.run_tables import read_rows, runs_by_study, write_run_table
from bench._store.scores import metric_rows
from bench._store.tables import ColumnRow, DatasetRow
from bench._study.identity import options
from bench._study.loading import StudyFile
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
        pipelines=tuple(each.pipeline for each in resolved.pipelines),
        job_timeout=study.job_timeout,
        outputs=tuple(study.store.wanted),
        metrics=dict(resolved.metrics.items()),
        explain=study.explain,
        views=tuple(
            TableView(
                table_schema=each.summary.table_schema,
                positive=each.summary.positive,
            )
            for each in datasets
        ),
    )


def write_worker_files(run: Run, worker_plan: Plan, resolved: Resolved, grid: JobGrid) -> None:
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
) -> None:
    home, study, names = run.home, file.study, {"study": state.study, "run_id": run.run_id}
    size = len(grid.columns["job_key"])
    jobs = pa.table({name: pa.repeat(value, size) for name, value in names.items()} | grid.columns)
    write_run_table(home, run.run_id, "run_jobs", jobs)
    metrics = {
        task: json.dumps(masked_settings(each.model_dump(mode="json", exclude_defaults=True)))
        for task, each in resolved.metrics.items()
    }
    dataset_rows = [
        names
        | each.summary.model_dump(exclude={"table_schema"})
        | {
            "dataset": each.summary.name,
            "skipped": each.skipped,
            "decisions": (*each.summary.notes, *splits.notes),
            "metric": metrics[each.summary.task] if len(metrics) > 1 else None,
            "profile": profile,
            "features": each.summary.features,
        }
        for each, splits, profile in zip(datasets, grid.splits, _profiles(run, study, datasets), strict=True)
    ]
    # A learner that serves both tasks is described by the first.
    first_task = next(iter(metrics))
    write_run_table(home, run.run_id, "run_datasets", dataset_rows)
    column_rows = [
        names | vars(row)
        for each in datasets
        for row in _column_rows(each.summary.name, each.summary.table_schema)
    ]
    write_run_table(home, run.run_id, ColumnRow.schema.name, column_rows)
    pipeline_rows: list[dict[str, object]] = [
        names
        | {
            "learner": each.learner,
            "variant": each.pipeline.variant,
            "position": position,
            "uses": each.uses,
            "fixed": _shareable(each.pipeline.fixed),
            "space": _shareable(each.pipeline.described_space()),
            "code": digest(each.pipeline.code),
            "environment": environment_text(each.pipeline.libraries, versions),
            "tuning": json.dumps(each.pipeline.tuning.describe()) if each.pipeline.is_tuned else None,
            "options": json.dumps(masked_settings(options(each.pipeline)), sort_keys=True),
        }
        for position, each in enumerate(resolved.pipelines)
        if each.task == first_task
    ]
    write_run_table(home, run.run_id, "run_pipelines", pipeline_rows)
    scoring = {
        task: {each.id: each for each in (*registry.builtin_metrics(task), own.method())}.values()
        for task, own in resolved.metrics.items()
    }
    summaries = (each.summary for each in datasets)
    scored = [row for each in summaries for row in metric_rows(each.name, each.positive, scoring[each.task])]
    write_run_table(home, run.run_id, "run_metrics", [names | vars(row) for row in scored])
    if study.publish is not None:
        pending = Publication.to_arrow([Publication.pending()], state.study, run.run_id)
        write_run_table(home, run.run_id, Publication.schema.name, pending)
    # Last, because this table is what makes the run known to the database.
    about = {
        "state": state.state,
        "started_at": utc(state.started_at),
        "cluster": state.cluster_name,
        "description": masked_settings(study.description),
        "definition": file.text,
        "origin": file.origin,
        "seed": study.seed,
        "resampling": json.dumps(study.resampling.describe()),
        "tuning": json.dumps(study.tuning.describe()),
        "metric": metrics[first_task],
        "compare": study.compare.model_dump_json(),
        "explain": study.explain.model_dump_json(),
        "fresh": request.fresh,
        "benchgrid_version": metadata.version("benchgrid"),
    }
    write_run_table(home, run.run_id, "runs", [names | about])


def _column_rows(dataset: str, schema: Schema) -> list[ColumnRow]:
    return [
        ColumnRow(
            dataset=dataset,
            position=position,
            name=each.name,
            kind=each.type.kind if each.type else None,
            role=each.role,
            reason=each.reason,
        )
        for position, each in enumerate(schema.columns)
    ]


def _profiles(run: Run, study: Study, datasets: Sequence[StudyDataset]) -> list[str | None]:
    """Each data set's profile as JSON. One that the run leaves out keeps its last."""
    if not is_monitored(study):
        return [None] * len(datasets)
    home = run.home
    earlier = runs_by_study(home).get(study.name, [])
    rows = {row.dataset: row for row in read_rows(home, earlier[-1], DatasetRow)} if earlier else {}
    names = earlier_names(rows.values(), [each.summary for each in datasets])
    found: list[str | None] = []
    for each in datasets:
        text = rows[names[each.summary.name]].profile if each.summary.name in names else None
        profile = Profile.model_validate_json(text) if text else None
        if each.selected:
            table = Table.read(home.table(str(each.summary.content_hash)))
            profile = profile_of(table, each.summary, study, profile)
        if profile and profile.snapshot and home.table(profile.snapshot).exists():
            keep_snapshot(home, run.run_id, profile.snapshot)
        found.append(profile.model_dump_json(exclude_defaults=True) if profile else None)
    return found


def _shareable(parameters: dict[str, object]) -> str:
    return json.dumps(masked_settings(parameters, are_parameters=True), sort_keys=True)
