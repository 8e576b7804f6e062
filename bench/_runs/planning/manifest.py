"""What planning writes down: the orders for workers, and the tables that describe the run."""

from __future__ import annotations

import json
from collections.abc import Sequence
from importlib import metadata

import pyarrow as pa

from bench._atomic import write_text
from bench._hashing import digest
from bench._runs.planning.fetching import StudyDataset
from bench._runs.planning.grid import Grid
from bench._runs.request import Request
from bench._runs.state import Run, RunState, utc
from bench._runs.todo import Todo
from bench._store.run_tables import write_run_table
from bench._study.loading import StudyFile
from bench._study.resolving import NamedPipeline
from bench._worker.environment import environment_text
from bench._worker.orders import Plan


def write_orders(
    run: Run, file: StudyFile, pipelines: Sequence[NamedPipeline], own_code: dict[str, bytes], grid: Grid
) -> None:
    study = file.study
    orders = Plan(
        run_id=run.run_id,
        seed=study.seed,
        resampling=study.resampling,
        tuning=study.tuning,
        pipelines=tuple(each.pipeline for each in pipelines),
        job_timeout=study.job_timeout,
        outputs=tuple(study.store.wanted),
    )
    write_text(run.workspace.plan, orders.to_json())
    # Workers run the source that was hashed, whatever is edited meanwhile.
    for name, source in own_code.items():
        (run.workspace.own_code / name).parent.mkdir(parents=True, exist_ok=True)
        (run.workspace.own_code / name).write_bytes(source)
    Todo(grid.todo, grid.forecast_seconds, orders.pipelines).write(run)


def write_manifest(
    run: Run,
    state: RunState,
    request: Request,
    file: StudyFile,
    datasets: Sequence[StudyDataset],
    pipelines: Sequence[NamedPipeline],
    grid: Grid,
    versions: dict[str, str],
) -> None:
    home, study, names = run.home, file.study, {"study": state.study, "run_id": run.run_id}
    size = len(grid.columns["job_key"])
    jobs = pa.table({name: pa.repeat(value, size) for name, value in names.items()} | grid.columns)
    write_run_table(home, run.run_id, "run_jobs", jobs)
    dataset_rows = [
        names | each.summary.model_dump() | {"dataset": each.summary.name, "skipped": each.skipped}
        for each in datasets
    ]
    write_run_table(home, run.run_id, "run_datasets", dataset_rows)
    pipeline_rows = [
        names
        | {
            "learner": each.learner,
            "variant": each.pipeline.variant,
            "position": position,
            "uses": each.uses,
            "fixed": json.dumps(each.pipeline.fixed, sort_keys=True),
            "space": json.dumps(each.pipeline.described_space(), sort_keys=True),
            "code": digest(each.pipeline.code),
            "environment": environment_text(each.pipeline.libraries, versions),
        }
        for position, each in enumerate(pipelines)
    ]
    write_run_table(home, run.run_id, "run_pipelines", pipeline_rows)
    # Last, because this table is what makes the run known to the database.
    about = {
        "state": state.state,
        "started_at": utc(state.started_at),
        "cluster": state.cluster_name,
        "description": study.description,
        "definition": file.text,
        "origin": file.origin,
        "seed": study.seed,
        "resampling": json.dumps(study.resampling.describe()),
        "tuning": study.tuning.model_dump_json(),
        "metric": study.metric.model_dump_json(exclude_defaults=True),
        "compare": study.compare.model_dump_json(),
        "fresh": request.fresh,
        "benchgrid_version": metadata.version("benchgrid"),
    }
    write_run_table(home, run.run_id, "runs", [names | about])
