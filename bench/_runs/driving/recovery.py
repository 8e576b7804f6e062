"""Finds the chunks that were lost, and decides how their jobs are retried."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple

from bench._cluster.backend import (
    ArrayTask,
    Backend,
    ExitInfo,
    ExitReason,
    Limits,
    Queue,
    RefusedError,
    Resources,
)
from bench._runs.state import RetryState, Run, RunState, Submission
from bench._secrets import masked
from bench._wording import wait_text
from bench._worker.journal import interrupted_job
from bench._worker.plan import Job, chunk_from_line

MAX_ATTEMPTS = 3
# Ends the run of a job that is too long for the time between preemptions, or that brings nodes down.
MAX_INTERRUPTIONS = 20

# Two of the passes that Slurm's scheduler makes by default.
_SECONDS_TO_SETTLE = 120


class _LostChunk(NamedTuple):
    """A chunk whose task has ended without all its results."""

    submission: Submission
    task: ArrayTask
    chunk: int
    absent: list[Job]
    delivered: int


def review(run: Run, state: RunState, backend: Backend, queue: Queue, missing: Container[str]) -> set[str]:
    """Close the chunks that delivered or are lost. Returns the keys that the others may still bring."""
    now = time.time()
    live = defaultdict(list)
    for task in queue.live:
        live[task.submission].append(task)
    under_way: set[str] = set()
    lost: list[_LostChunk] = []
    for submission in state.submissions:
        _drop_if_stuck(state, backend, submission, live[submission.name], queue)
        lines = run.workspace.chunks(submission.name).read_text().splitlines()
        for chunk in list(submission.open_chunks):
            task = ArrayTask(submission.name, chunk // submission.chunks_per_task)
            jobs = chunk_from_line(lines[chunk])
            absent = [job for job in jobs if job.key in missing]
            if task in queue.live or task in queue.ended or len(absent) < len(jobs):
                submission.confirmed = True
            if not absent:
                submission.open_chunks.remove(chunk)
            elif task in queue.live:
                submission.missed_since.pop(chunk, None)
                under_way.update(job.key for job in absent)
            elif now - submission.missed_since.setdefault(chunk, now) < backend.limits.result_delay:
                under_way.update(job.key for job in absent)
            else:
                lost.append(_LostChunk(submission, task, chunk, absent, len(jobs) - len(absent)))
    if lost:
        # If a site hides tasks from our listing, they must not stay queued beside their replacements.
        unlisted = {loss.task.submission for loss in lost if loss.task not in queue.ended}
        if vanished := sorted(name for name in unlisted if not live[name]):
            backend.cancel(vanished)
        _close_lost(state, backend, lost, queue)
    state.submissions = [submission for submission in state.submissions if submission.open_chunks]
    return under_way


def _close_lost(state: RunState, backend: Backend, lost: list[_LostChunk], queue: Queue) -> None:
    """Close the lost chunks, and update their jobs' retry states by how each task ended."""
    exit_infos = backend.examine([(loss.task, loss.chunk) for loss in lost], queue)
    for loss, exit_info in zip(lost, exit_infos, strict=True):
        loss.submission.open_chunks.remove(loss.chunk)
        # A submission that never reached Slurm is nothing to hold against its jobs.
        if loss.submission.confirmed or exit_info.journal or exit_info.log:
            _plan_retries(state, loss.absent, loss.delivered, exit_info, backend.limits)


def _drop_if_stuck(
    state: RunState, backend: Backend, submission: Submission, live: list[ArrayTask], queue: Queue
) -> None:
    """Cancel a submission that will never start, and ask for less or raise RefusedError."""
    if live and all(task in queue.held for task in live):
        # The next poll finds them lost, and their jobs go back.
        backend.cancel([submission.name])
        return
    reason = _lasting_reason(submission, live, queue, backend.limits.patience)
    if reason is None:
        return
    asked = Resources(submission.seconds or math.inf, submission.megabytes or math.inf)
    if not lower_ceiling(state, asked, backend.limits):
        raise RefusedError(
            f"Slurm {reason}. Check partition, account, time_limit, memory, workers_per_task and "
            "sbatch_options in the cluster file, and the learners' resources."
        )
    backend.cancel([submission.name])
    submission.open_chunks.clear()


def _lasting_reason(
    submission: Submission, live: list[ArrayTask], queue: Queue, patience: float
) -> str | None:
    """Say why a submission's tasks will never start, or have not started within `patience`."""
    for task in live:
        if task in queue.blocked:
            return f"will never start these jobs: {queue.blocked[task]}"
    if not live or any(task not in queue.doubtful for task in live):
        submission.doubtful_since = None
        return None
    submission.doubtful_since = submission.doubtful_since or time.time()
    waited = time.time() - submission.doubtful_since
    if waited < (min(patience, _SECONDS_TO_SETTLE) if queue.unsettled.issuperset(live) else patience):
        return None
    return f"has started none of these jobs for {wait_text(waited)}: {queue.doubtful[live[0]]}"


def resources_for(state: RunState, retry: RetryState | None, limits: Limits) -> Resources:
    """Return the time and memory for a job: the usual amounts, doubled as its retries need, within caps."""
    if retry is None:
        return limits.usual
    max_time_doublings, max_memory_doublings = state.max_doublings
    time_doublings = min(retry.time_doublings, max_time_doublings)
    memory_doublings = min(retry.memory_doublings, max_memory_doublings)
    return Resources(
        min(limits.usual.seconds * 2**time_doublings, limits.caps.seconds),
        min(limits.usual.megabytes * 2**memory_doublings, limits.caps.megabytes),
    )


def needs_own_task(retry: RetryState | None) -> bool:
    """Whether this is a job's last attempt, which is made alone, as a neighbour may have been to blame."""
    return retry is not None and retry.failed_attempts == MAX_ATTEMPTS - 1


def _plan_retries(
    state: RunState, missing: Sequence[Job], delivered: int, exit_info: ExitInfo, limits: Limits
) -> None:
    """Retry a lost chunk's missing jobs in chunks of half the size, with more of what ran out.

    Unless more can be given, the job that was running has used an attempt and runs alone from now on. If no
    job was running and none arrived, every job has used one. A preemption or a lost node uses none.
    """
    culprit = interrupted_job(exit_info.journal)
    if exit_info.reason is ExitReason.INTERRUPTED:
        _count_interruption(state, [job for job in missing if job.key == culprit], exit_info)
        return
    log = "\n".join(filter(None, [masked(exit_info.log.strip()) or "(the log is empty)", exit_info.hint]))
    for job in missing:
        retry = state.retries.setdefault(job.key, RetryState(max_jobs=len(missing)))
        before = resources_for(state, retry, limits)
        retry.max_jobs = min(retry.max_jobs, math.ceil(len(missing) / 2))
        if exit_info.reason is ExitReason.OUT_OF_TIME:
            retry.time_doublings += 1
        if exit_info.reason is ExitReason.OUT_OF_MEMORY:
            retry.memory_doublings += 1
        if resources_for(state, retry, limits) != before:
            continue
        if job.key == culprit:
            retry.max_jobs = 1
        if job.key == culprit or (culprit is None and not delivered):
            retry.failed_attempts += 1
        if retry.failed_attempts >= MAX_ATTEMPTS:
            state.abandoned[job.key] = (
                f"its task {exit_info.reason} {MAX_ATTEMPTS} times. The log ends:\n{log}"
            )


def _count_interruption(state: RunState, running: Sequence[Job], exit_info: ExitInfo) -> None:
    """Count a preemption or a lost node against the job that was running, and give it up after many."""
    for job in running:
        retry = state.retries.setdefault(job.key, RetryState(max_jobs=state.to_compute))
        retry.interruptions += 1
        if retry.interruptions >= MAX_INTERRUPTIONS:
            state.abandoned[job.key] = f"its task {exit_info.reason} {MAX_INTERRUPTIONS} times."


def lower_ceiling(state: RunState, refused: Resources, limits: Limits) -> bool:
    """Ask for one doubling less, after the site refused more time or memory. False if none was made."""
    steps = [
        math.ceil(math.log2(asked / usual)) if asked > usual else 0
        for asked, usual in zip(refused, limits.usual, strict=True)
    ]
    if not any(steps):
        return False
    time_ceiling, memory_ceiling = (
        min(ceiling, step - 1) if step else ceiling
        for ceiling, step in zip(state.max_doublings, steps, strict=True)
    )
    state.max_doublings = (time_ceiling, memory_ceiling)
    return True
