"""What has become of the chunks that were submitted."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple

from bench._cluster.backend import Backend, Queue, RefusedError, Resources, Task
from bench._runs.driving import recovery
from bench._runs.state import Run, RunState, Submission, duration_text
from bench._worker.orders import Job, chunk_from_line


class _LostChunk(NamedTuple):
    submission: Submission
    task: Task
    chunk: int
    absent: list[Job]
    delivered: int


def review(run: Run, state: RunState, backend: Backend, queue: Queue, missing: Container[str]) -> set[str]:
    """Close the chunks that delivered or are lost. Returns the keys that the others may still bring."""
    now, live = time.time(), defaultdict(list)
    for task in queue.live:
        live[task.submission].append(task)
    under_way: set[str] = set()
    lost: list[_LostChunk] = []
    for submission in state.submissions:
        _drop_if_stuck(state, backend, submission, live[submission.name], queue)
        lines = run.workspace.chunks(submission.name).read_text().splitlines()
        for chunk in list(submission.open_chunks):
            task, jobs = (
                Task(submission.name, chunk // submission.chunks_per_task),
                chunk_from_line(lines[chunk]),
            )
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
        unlisted = {each.task.submission for each in lost if each.task not in queue.ended}
        if vanished := sorted(name for name in unlisted if not live[name]):
            backend.cancel(vanished)
        _write_off(state, backend, lost, queue)
    state.submissions = [submission for submission in state.submissions if submission.open_chunks]
    return under_way


def _write_off(state: RunState, backend: Backend, lost: list[_LostChunk], queue: Queue) -> None:
    autopsies = backend.examine([(each.task, each.chunk) for each in lost], queue)
    for each, autopsy in zip(lost, autopsies, strict=True):
        each.submission.open_chunks.remove(each.chunk)
        # A submission that never reached Slurm is nothing to hold against its jobs.
        if each.submission.confirmed or autopsy.journal or autopsy.log:
            recovery.write_off(state, each.absent, each.delivered, autopsy, backend.limits)


def _drop_if_stuck(
    state: RunState, backend: Backend, submission: Submission, live: list[Task], queue: Queue
) -> None:
    if live and all(task in queue.parked for task in live):
        # The next poll finds them lost, and their jobs go back.
        backend.cancel([submission.name])
        return
    reason = _lasting_reason(submission, live, queue, backend.limits.patience)
    if reason is None:
        return
    asked = Resources(submission.seconds or math.inf, submission.megabytes or math.inf)
    if not recovery.lower_ceiling(state, asked, backend.limits):
        raise RefusedError(
            f"Slurm {reason}. Check partition, account, time_limit, memory, workers_per_task and "
            "sbatch_options in the cluster file, and the learners' resources."
        )
    backend.cancel([submission.name])
    submission.open_chunks.clear()


def _lasting_reason(submission: Submission, live: list[Task], queue: Queue, patience: float) -> str | None:
    for task in live:
        if task in queue.blocked:
            return f"will never start these jobs: {queue.blocked[task]}"
    if not live or any(task not in queue.doubtful for task in live):
        submission.doubtful_since = None
        return None
    submission.doubtful_since = submission.doubtful_since or time.time()
    waited = time.time() - submission.doubtful_since
    if waited < patience:
        return None
    return f"has started none of these jobs for {duration_text(waited)}: {queue.doubtful[live[0]]}"
