"""Run the jobs of one chunk, in the process that a learner may hang or crash."""

from __future__ import annotations

import ctypes
import secrets
import sys
import time
import traceback
from collections.abc import Mapping, Sequence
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
from bench._study.metric import task_of_problem
from bench._study.protocol import Pipeline, step_part
from bench._worker import journal
from bench._worker.environment import ReadFiles
from bench._worker.job import SEARCH, context_of_job, failure_record, run_job
from bench._worker.plan import Job, Plan
from bench._worker.workspace import Workspace

BETWEEN_JOBS = -1
# Results wait in memory to be merged, up to this size.
_MERGE_BYTES = 32 * 2**20


class CurrentJob(ctypes.Structure):
    """The position of the running job in its chunk, in memory that the supervisor shares."""

    _fields_ = (("position", ctypes.c_int64),)


@dataclass(frozen=True)
class Failure:
    """A job's crash or time-out, as the supervisor saw it."""

    status: str
    message: str
    seconds: float


def run_chunk(
    workspace: Workspace,
    plan: Plan,
    jobs: Sequence[Job],
    journal_path: Path,
    current: CurrentJob,
    failures: Mapping[int, Failure],
    cache_bytes: int = DEFAULT_BYTES,
) -> bool:
    """Run the jobs that may share this process with the first unfinished one. True if no other is left.

    `failures` has the positions of jobs that took an earlier process down; they are recorded, not run.
    """
    finished = journal.finished_jobs(journal_path)
    unfinished = {position: job for position, job in enumerate(jobs) if job.key not in finished}
    batch = _first_isolation_group(plan, unfinished)
    pipelines = {job.pipeline for job in batch.values()}
    # A user's code may read files, whose content its results then depend on.
    with_user_code = {index for index in pipelines if _has_user_code(plan, plan.pipelines[index])}
    read_files = ReadFiles(workspace.root) if with_user_code else None
    for index in pipelines:
        _import_third_party_code(plan, plan.pipelines[index])
    writer = _ResultWriter(workspace)
    warm: set[int] = set()
    previous: Job | None = None
    for position, job in batch.items():
        if previous is None or job.table != previous.table:
            table = Table.read(workspace.table(job.table))
        if previous is None or job.split != previous.split:
            split = context_of_job(plan, table, job, Cache(cache_bytes))
        previous = job
        journal.note(journal_path, journal.STARTED, job.key)
        if position in failures:
            failure = failures[position]
            record = failure_record(plan, split, job, failure.status, failure.message, failure.seconds)
        else:
            current.position = position
            members = _members(workspace, plan, job)
            record = _attempt(
                plan, split, job, warm=job.pipeline in warm, members=members, read_files=read_files
            )
            current.position = BETWEEN_JOBS
            warm.add(job.pipeline)

        if read_files and job.pipeline in with_user_code:
            has_failed = record["status"] != "ok"
            record["environment"] = read_files.added_to(record["environment"], has_failed=has_failed)
        writer.write(job.key, record)
        journal.note(journal_path, journal.FINISHED, job.key)
        if writer.unmerged_bytes > _MERGE_BYTES:
            writer.merge()
    writer.merge()
    return len(batch) == len(unfinished)


class _ResultWriter:
    """Writes a file for each job at once, and later merges those that have not been collected."""

    def __init__(self, workspace: Workspace) -> None:
        self._folder = workspace.results
        self._unmerged: dict[Path, pa.Table] = {}
        self.unmerged_bytes = 0

    def write(self, key: str, record: Record) -> None:
        path = self._folder / f"{key}.parquet"
        records = records_table([_without_secrets(record)])
        # A file that a power cut damages is noticed at home, and its job runs again.
        write_records(path, records, durable=False)
        self._unmerged[path] = records
        self.unmerged_bytes += records.nbytes

    def merge(self) -> None:
        """Replace the job files that have not been collected yet with one file."""
        uncollected = [path for path in self._unmerged if path.exists()]
        if len(uncollected) > 1:
            merged = pa.concat_tables(self._unmerged[path] for path in uncollected).combine_chunks()
            write_records(self._folder / f"chunk-{secrets.token_hex(8)}.parquet", merged)
            for path in uncollected:
                path.unlink(missing_ok=True)
        self._unmerged.clear()
        self.unmerged_bytes = 0


def _first_isolation_group(plan: Plan, jobs: dict[int, Job]) -> dict[int, Job]:
    """Return the jobs, by position, that may share a process with the first one."""
    groups = {
        index: _isolation_group(plan.pipelines[index]) for index in {job.pipeline for job in jobs.values()}
    }
    first = next((groups[job.pipeline] for job in jobs.values()), None)
    return {position: job for position, job in jobs.items() if groups[job.pipeline] == first}


def _has_user_code(plan: Plan, pipeline: Pipeline) -> bool:
    """Whether the pipeline's jobs run a user's code, which the study's metric may be too."""
    of_task = (metric for kind, metric in plan.metrics.items() if task_of_problem(kind) == pipeline.task)
    metrics = (pipeline.tuned_by, *of_task)
    return any(metric.use for metric in metrics) or any(name.startswith("source") for name in pipeline.code)


def _members(workspace: Workspace, plan: Plan, job: Job) -> dict[str, Record]:
    """Read the records of an ensemble's members, by their names, as far as the run had them."""
    stored = read_records(workspace.member_records(job.key)) if job.members else None
    by_key = {} if stored is None else {record["job_key"]: record for record in as_dicts(stored)}
    # An ensemble of trials has no members in the study, and reads the record of its search if there is one.
    names = zip(plan.pipelines[job.pipeline].members or [SEARCH], job.members, strict=False)
    return {name: by_key[key] for name, key in names if key in by_key}


def _isolation_group(pipeline: Pipeline) -> str:
    """Hash the pipeline's third-party code. Jobs share a process only if this is equal.

    Third-party code can change any setting of its process, even by being imported. So it meets no other
    learner or step of that kind, nor a job that does without it.
    """
    learner = learner_hash(pipeline) if pipeline.third_party_names() else None
    steps = {
        step: [names, step_part(pipeline.fixed, step)]
        for step in pipeline.own_steps
        if (names := pipeline.third_party_names(step))
    }
    return digest(learner, steps)


def _import_third_party_code(plan: Plan, pipeline: Pipeline) -> None:
    """Import the pipeline's third-party classes and metrics before any job starts.

    A class or a variable that is missing here is a fault of the installation, not a learner's result.
    """
    # This also makes the secrets known, to be masked in a learner's messages.
    masked_settings(expanded_settings([pipeline.fixed, pipeline.described_space()]), are_parameters=True)
    names = [name for step in (None, *pipeline.own_steps) for name in pipeline.third_party_names(step)]
    metrics = [pipeline.tuned_by, *(member.tuned_by for member in pipeline.members.values())]
    metrics += plan.metrics.values()
    names += [metric.use for metric in metrics if metric.use]
    for name in names:
        import_object(name)


def _attempt(
    plan: Plan,
    split: SplitContext,
    job: Job,
    *,
    warm: bool,
    members: Mapping[str, Record] | None = None,
    read_files: ReadFiles | None = None,
) -> Record:
    """Run a job, and turn whatever it raises into a failure's record."""
    started = time.process_time()
    try:
        # Whatever the learner sets, its next job starts as this one did.
        with np.errstate(), sklearn.config_context():
            return run_job(plan, split, job, warm=warm, members=members)
    except (Exception, SystemExit) as error:
        print(masked(traceback.format_exc()), end="", file=sys.stderr)
        message = masked(f"{type(error).__name__}: {error}")
        if read_files:
            read_files.note_error(error)
    return failure_record(plan, split, job, "failed", message, time.process_time() - started)


def _without_secrets(record: Record) -> Record:
    texts = {
        name: masked(record[name]) for name in ("notes", "params", "selected_trials") if record.get(name)
    }
    listed = ("warnings", "trace_params")
    lists = {name: list(map(masked, record[name])) for name in listed if record.get(name)}
    return record | texts | lists
