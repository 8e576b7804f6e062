"""Run the jobs of one chunk, in the process that a learner may hang or crash."""

from __future__ import annotations

import ctypes
import secrets
import sys
import time
import traceback
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import sklearn

from bench._datasets.table import Table
from bench._hashing import digest
from bench._methods.building import import_object
from bench._methods.cache import DEFAULT_BYTES, Cache
from bench._pipeline.split_context import SplitContext
from bench._secrets import expanded_settings, masked, masked_settings
from bench._store.records import Record, as_dicts, read_records, records_table, write_records
from bench._study.identity import learner_hash
from bench._study.protocol import Pipeline, step_part
from bench._worker import journal
from bench._worker.environment import ReadFiles
from bench._worker.job import context_of_job, failure_record, run_job
from bench._worker.plan import Job, Plan
from bench._worker.workspace import Workspace

BETWEEN_JOBS = -1
# Results wait in memory to be merged, up to this size.
_MERGE_BYTES = 32 * 2**20


class Pulse(ctypes.Structure):
    """Shared with the supervisor: which job is running."""

    _fields_ = (("position", ctypes.c_int64),)


@dataclass(frozen=True)
class Failure:
    status: str
    message: str
    seconds: float


def run_chunk(
    workspace: Workspace,
    plan: Plan,
    jobs: Sequence[Job],
    journal_path: Path,
    pulse: Pulse,
    failures: Mapping[int, Failure],
    cache_bytes: int = DEFAULT_BYTES,
) -> bool:
    """Run the jobs that may share this process with the first unfinished one. True if no other is left.

    `failures` has the places of jobs that took an earlier process down; they are recorded, not run.
    """
    finished = journal.finished_jobs(journal_path)
    left = {position: job for position, job in enumerate(jobs) if job.key not in finished}
    companies = {place: _company(plan.pipelines[place]) for place in {job.pipeline for job in left.values()}}
    company = next((companies[job.pipeline] for job in left.values()), None)
    own = {position: job for position, job in left.items() if companies[job.pipeline] == company}
    places = {job.pipeline for job in own.values()}
    # A user's code may read files, whose content its results then depend on.
    read_files = ReadFiles(workspace.root) if any(_has_own_code(plan, at) for at in places) else None
    _import_third_party_code(plan, places)
    unmerged: dict[Path, pa.Table] = {}
    unmerged_bytes = 0
    warm: set[int] = set()
    current: Job | None = None
    for position, job in own.items():
        if current is None or job.table != current.table:
            table = Table.read(workspace.table(job.table))
        if current is None or _place_of(job) != _place_of(current):
            cell = context_of_job(plan, table, job, Cache(cache_bytes))
        current = job
        journal.note(journal_path, journal.STARTED, job.key)
        if position in failures:
            failure = failures[position]
            record = failure_record(plan, cell, job, failure.status, failure.message, failure.seconds)
        else:
            pulse.position = position
            members = _members(workspace, plan, job)
            record = _attempt(
                plan, cell, job, warm=job.pipeline in warm, members=members, read_files=read_files
            )
            pulse.position = BETWEEN_JOBS
            warm.add(job.pipeline)

        if read_files and _has_own_code(plan, job.pipeline):
            record["environment"] = read_files.added_to(
                record["environment"], has_failed=record["status"] != "ok"
            )
        path = workspace.results / f"{job.key}.parquet"
        records = unmerged[path] = records_table([_without_secrets(record)])
        # A file that a power cut spoils is noticed at home, and its job runs again.
        write_records(path, records, durable=False)
        journal.note(journal_path, journal.FINISHED, job.key)
        unmerged_bytes += records.nbytes
        if unmerged_bytes > _MERGE_BYTES:
            _merge(workspace, unmerged)
            unmerged, unmerged_bytes = {}, 0
    _merge(workspace, unmerged)
    return len(own) == len(left)


def _place_of(job: Job) -> tuple[str, int, int]:
    return job.table, job.view, job.iteration


def _has_own_code(plan: Plan, place: int) -> bool:
    """A record also has the score by the study's metric."""
    pipeline = plan.pipelines[place]
    metrics = (pipeline.tuned_by, plan.metrics[pipeline.task])
    return any(each.use for each in metrics) or any(name.startswith("source") for name in pipeline.code)


def _members(workspace: Workspace, plan: Plan, job: Job) -> dict[str, Record]:
    """The records of an ensemble's members, as far as the run had them."""
    stored = read_records(workspace.member_records(job.key)) if job.members else None
    by_key = {} if stored is None else {each["job_key"]: each for each in as_dicts(stored)}
    names = zip(plan.pipelines[job.pipeline].members, job.members, strict=True)
    return {name: by_key[key] for name, key in names if key in by_key}


def _company(pipeline: Pipeline) -> str:
    """Jobs share a process only if this is equal.

    Other people's code can change any setting of its process, even by being imported. So it meets no other
    learner or step of that kind, nor a job that does without it.
    """
    learner = learner_hash(pipeline) if pipeline.third_party_names() else None
    steps = {
        step: [names, step_part(pipeline.fixed, step)]
        for step in pipeline.own_steps
        if (names := pipeline.third_party_names(step))
    }
    return digest(learner, steps)


def _import_third_party_code(plan: Plan, places: Iterable[int]) -> None:
    """A class or a variable that is missing here is a fault of the installation, not a learner's result."""
    for pipeline in (plan.pipelines[place] for place in places):
        # This also makes the secrets known, to be masked in what a learner says.
        masked_settings(expanded_settings([pipeline.fixed, pipeline.described_space()]), are_parameters=True)
        names = [name for step in (None, *pipeline.own_steps) for name in pipeline.third_party_names(step)]
        for name in filter(
            None,
            [
                *names,
                pipeline.tuned_by.use,
                *(each.tuned_by.use for each in pipeline.members.values()),
                *(each.use for each in plan.metrics.values()),
            ],
        ):
            import_object(name)


def _attempt(
    plan: Plan,
    cell: SplitContext,
    job: Job,
    *,
    warm: bool,
    members: Mapping[str, Record] | None = None,
    read_files: ReadFiles | None = None,
) -> Record:
    started = time.process_time()
    try:
        # Whatever the learner sets, its next job starts as this one did.
        with np.errstate(), sklearn.config_context():
            return run_job(plan, cell, job, warm=warm, members=members)
    except (Exception, SystemExit) as error:
        print(masked(traceback.format_exc()), end="", file=sys.stderr)
        message = masked(f"{type(error).__name__}: {error}")
        if read_files:
            read_files.note_error(error)
    return failure_record(plan, cell, job, "failed", message, time.process_time() - started)


def _without_secrets(record: Record) -> Record:
    texts = {name: masked(record[name]) for name in ("notes", "params") if record.get(name)}
    listed = ("warnings", "trace_params")
    lists = {name: list(map(masked, record[name])) for name in listed if record.get(name)}
    return record | texts | lists


def _merge(workspace: Workspace, files: Mapping[Path, pa.Table]) -> None:
    """Replace the job files that have not been fetched yet with one file."""
    waiting = [path for path in files if path.exists()]
    if len(waiting) > 1:
        merged = pa.concat_tables(files[path] for path in waiting).combine_chunks()
        write_records(workspace.results / f"chunk-{secrets.token_hex(8)}.parquet", merged)
        for path in waiting:
            path.unlink(missing_ok=True)
