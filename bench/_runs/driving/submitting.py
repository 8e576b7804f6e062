"""Submits the waiting jobs, as far as the queue has room for them."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from bench._atomic import write_text
from bench._cluster.backend import (
    ArrayTask,
    ArrayTooLargeError,
    Backend,
    Hardware,
    Queue,
    QueueFullError,
    RefusedError,
    Resources,
    SubmitRequest,
)
from bench._runs.driving import recovery
from bench._runs.driving.closing import submission_name
from bench._runs.pending_jobs import PendingJobs
from bench._runs.state import Run, RunState, Submission
from bench._store.records import find_records, records_table, write_records
from bench._store.run_tables import read_run_table
from bench._wording import wait_text
from bench._worker.plan import MEMBER_COLUMNS, Job, chunks_to_text

# sbatch itself tries a full queue for two minutes, during which the run is locked and cannot be cancelled.
_SLOW_REFUSAL_SECONDS = 10


class _TaskShape(NamedTuple):
    """What the tasks of one array have in common."""

    resources: Resources
    hardware: Hardware
    chunks_per_task: int


class Submitter:
    """Packs jobs into arrays and submits them, within the limits that the site turns out to have."""

    def __init__(
        self, run: Run, state: RunState, backend: Backend, pending: PendingJobs, queue: Queue
    ) -> None:
        self._run, self._state, self._backend, self._pending = run, state, backend, pending
        self._limits = backend.limits
        unconfirmed = [
            ArrayTask(submission.name, chunk // submission.chunks_per_task)
            for submission in state.submissions
            if not submission.confirmed
            for chunk in submission.open_chunks
        ]
        self._queued = len(queue.live.keys() | unconfirmed)
        self._was_turned_away = False

    def submit(self, waiting: list[int]) -> None:
        """Submit the pending jobs at these positions. Those that find no room wait for the next poll."""
        if self._queued >= self._limits.queued:
            return
        for shape, chunks in self._pack(waiting).items():
            if not self._submit_all(shape, chunks):
                return

    def _pack(self, waiting: list[int]) -> dict[_TaskShape, list[list[Job]]]:
        """Pack jobs into chunks, grouped by the resources that their tasks ask for."""
        state, limits = self._state, self._limits
        groups: dict[tuple[int, _TaskShape], list[int]] = defaultdict(list)
        for position in waiting:
            job = self._pending.jobs[position]
            retry = state.retries.get(job.key)
            hardware = self._pending.hardware(job)
            max_jobs = min(limits.jobs_per_chunk, retry.max_jobs) if retry else limits.jobs_per_chunk
            per_task = 1 if recovery.needs_own_task(retry) else limits.chunks_per_task(hardware)
            shape = _TaskShape(recovery.resources_for(state, retry, limits), hardware, per_task)
            groups[max_jobs, shape].append(position)
        chunks: dict[_TaskShape, list[list[Job]]] = defaultdict(list)
        for (max_jobs, shape), positions in sorted(groups.items()):
            chunks[shape] += self._pending.pack(positions, limits, limits.usual.seconds, max_jobs)
        return chunks

    def _submit_all(self, shape: _TaskShape, chunks: list[list[Job]]) -> bool:
        """Submit chunks in arrays that shrink when they are rejected. Returns whether all were taken."""
        state, limits = self._state, self._limits
        while chunks and (room := limits.queued - self._queued) > 0:
            wanted = math.ceil(len(chunks) / shape.chunks_per_task)
            tasks = min(
                wanted, room, limits.array_size, state.largest_array or room, state.next_array or room
            )
            started = time.monotonic()
            try:
                self._submit_array(shape, chunks[: tasks * shape.chunks_per_task])
            except ArrayTooLargeError:
                if tasks == 1:
                    raise
                state.largest_array = tasks // 2
            except QueueFullError as error:
                self._was_turned_away = True
                state.next_array = max(1, tasks // 2)
                if tasks == 1 or time.monotonic() - started > _SLOW_REFUSAL_SECONDS:
                    self._wait_for_room(error)
                    return False
            except RefusedError:
                if not recovery.lower_ceiling(state, shape.resources, limits):
                    raise
                return False
            else:
                chunks = chunks[tasks * shape.chunks_per_task :]
                self._queued += tasks
                state.turned_away_since = None
                # Slurm does not say how much room there is, so arrays grow until one is turned away.
                if tasks == state.next_array and not self._was_turned_away:
                    state.next_array = 2 * tasks
        return not chunks

    def _wait_for_room(self, refusal: QueueFullError) -> None:
        """Say that the queue is full, and raise once the site has taken no task for `patience`."""
        state, now = self._state, time.time()
        if self._queued:
            state.turned_away_since = None
            state.message = ", ".join(filter(None, [state.message, "the site takes no more tasks for now"]))
            return
        state.turned_away_since = state.turned_away_since or now
        waited = now - state.turned_away_since
        state.message = f"the site has taken no task for {wait_text(waited)}: {refusal}"
        if waited >= self._limits.patience:
            raise RefusedError(state.message)

    def _submit_array(self, shape: _TaskShape, chunks: list[list[Job]]) -> None:
        """Record one submission in the state, and hand it to the back end."""
        run, state = self._run, self._state
        name = submission_name(run, state.submitted)
        seconds, megabytes = (None if math.isinf(amount) else amount for amount in shape.resources)
        submission = Submission(
            name=name,
            seconds=seconds,
            megabytes=megabytes,
            open_chunks=list(range(len(chunks))),
            chunks_per_task=shape.chunks_per_task,
        )
        write_text(run.workspace.chunks(name), chunks_to_text(chunks))
        files = self._member_records([job for chunk in chunks for job in chunk if job.members])
        # Recorded first: sbatch may fail to answer and queue the array all the same.
        state.submitted += 1
        state.submissions.append(submission)
        run.save(state)
        try:
            self._backend.submit(
                SubmitRequest(
                    name, len(chunks), shape.chunks_per_task, shape.resources, shape.hardware, files
                )
            )
        except (ArrayTooLargeError, QueueFullError, RefusedError):
            state.submissions.pop()
            state.submitted -= 1
            raise
        submission.confirmed = True

    def _member_records(self, ensembles: list[Job]) -> tuple[Path, ...]:
        """Write a file for each ensemble's job with its members' records, and return the paths."""
        if not ensembles:
            return ()
        run, keys = self._run, {key for job in ensembles for key in job.members}
        jobs = read_run_table(run.home, run.run_id, "run_jobs").select(["job_key", "computed_by"]).to_pydict()
        wanted = {(key, source) for key, source in zip(*jobs.values(), strict=True) if key in keys}
        records = {key: record for (key, _), record in find_records(run.home, wanted, MEMBER_COLUMNS)}
        for job in ensembles:
            members = records_table([records[key] for key in job.members if key in records])
            write_records(run.workspace.member_records(job.key), members, durable=False)
        return tuple(run.workspace.member_records(job.key) for job in ensembles)
