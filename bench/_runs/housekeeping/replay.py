"""One job in the foreground, for finding out why it fails."""

from __future__ import annotations

import re
import sys
from typing import Any

import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from bench._datasets.table import Table
from bench._errors import InputError
from bench._home import Home
from bench._methods.cache import Cache
from bench._pipeline.split_context import SplitContext
from bench._runs.pending_jobs import read_plan
from bench._runs.state import Run, run_states
from bench._secrets import masked_settings
from bench._store.run_tables import read_rows, read_run_table, run_table_files
from bench._store.tables import DatasetRow, PipelineName, PipelineRow
from bench._study.metric import problem_type_of
from bench._worker.job import context_of_job, run_job
from bench._worker.plan import Job, Plan
from bench._worker.warmup import warm_up


def find_job(home: Home, key: str) -> tuple[dict[str, Any], Plan, SplitContext, Job]:
    """Find the job whose key starts with `key`, as the newest run that has it planned it.

    Returns its row of `run_jobs`, and the arguments of `replay`.
    """
    if not re.fullmatch("[0-9a-f]{6,32}", key):
        raise InputError(f"{key!r} is no job key. Give at least 6 characters of one from the results view.")
    intact = run_table_files(home)
    for state in reversed([state for state in run_states(home) if state.run_id in intact]):
        jobs = read_run_table(home, state.run_id, "run_jobs")
        matches = jobs.filter(pc.starts_with(jobs["job_key"], key)).to_pylist()
        if len({match["job_key"] for match in matches}) > 1:
            raise InputError(f"Several job keys start with {key}. Give more of it.")
        if matches:
            return matches[0], *_set_up(Run(home, state.run_id), matches[0])
    raise InputError(f"No run of this home has a job {key}.")


def replay(plan: Plan, split: SplitContext, job: Job) -> dict[str, Any]:
    """Run the job, and return its record.

    Nothing is stored, and nothing that the learner raises is caught.
    """
    pipeline = plan.pipelines[job.pipeline]
    # Makes its secrets known, to be masked in the traceback.
    masked_settings(pipeline.fixed, are_parameters=True)
    with threadpool_limits(pipeline.cores):
        warm_up([pipeline], lambda: len(split.table.target))
        return run_job(plan, split, job, warm=False)


def _set_up(run: Run, job_row: dict[str, Any]) -> tuple[Plan, SplitContext, Job]:
    """Rebuild what a worker would have for the job with this row of `run_jobs`."""
    datasets = read_rows(run.home, run.run_id, DatasetRow)
    view = [row.dataset for row in datasets].index(job_row["dataset"])
    content_hash = datasets[view].content_hash
    if content_hash is None or not run.home.table(content_hash).exists():
        raise InputError(f"Data set {job_row['dataset']} is not at hand. Run the study to fetch it.")
    sys.path.insert(0, str(run.workspace.user_code))
    plan = read_plan(run)
    positions = {row.pipeline: row.position for row in read_rows(run.home, run.run_id, PipelineRow)}
    # The plan has all pipelines for one problem type, and then all for the next.
    problem_type = problem_type_of(datasets[view].task, datasets[view].classes or 0, plan.metrics)
    position = list(plan.metrics).index(problem_type) * len(positions)
    position += positions[PipelineName(job_row["learner"], job_row["variant"])]
    job = Job(
        job_row["job_key"], content_hash, job_row["iteration"], position, 0.0, view, seed=job_row["seed"]
    )
    return plan, context_of_job(plan, Table.read(run.home.table(content_hash)), job, Cache()), job
