"""The one step that compares a run's jobs, its results and the queue, and submits what is missing.

Submit task, sensor and command line all call it, so any of them can be stopped and started at any time.
"""

from __future__ import annotations

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable

import pyarrow.compute as pc

from bench._atomic import write_text
from bench._cluster.backend import (
    Backend,
    ClusterError,
    Queue,
    RefusedError,
    Resources,
    Task,
    TooManyTasksError,
    UnreachableError,
)
from bench._errors import IncompleteRunError
from bench._home import Home
from bench._runs.driving import recovery
from bench._runs.driving.closing import abandoned_message, close, submission_name, take_results
from bench._runs.request import is_driving
from bench._runs.state import Run, RunState, Submission, duration_text, run_states
from bench._runs.todo import Todo
from bench._store.records import read_index
from bench._worker.orders import Job, chunk_from_line, chunks_to_text

_LONGEST_PAUSE_SECONDS = 30


def advance(home: Home, run_id: str, seconds: float, on_progress: Callable[[RunState], None]) -> RunState:
    """Reconcile at least once, and again until the run has ended or `seconds` have passed.

    Raises IncompleteRunError if the run was cancelled or cannot go on.
    """
    run, started = Run(home, run_id), time.monotonic()
    with run.backend() as backend:
        while True:
            state = _reconcile(run, backend)
            on_progress(state)
            waited = time.monotonic() - started
            if state.state != "running" or waited >= seconds:
                return state
            # Each poll can leave a file, so a long run asks less often.
            backend.pause(min(0.5 + waited / 20, _LONGEST_PAUSE_SECONDS))


def refresh(home: Home, run_id: str) -> RunState:
    """Bring home the results that have appeared, and submit nothing."""
    run = Run(home, run_id)
    with run.lock():
        state = run.read()
        if state.state == "running" and state.is_staged:
            with run.backend() as backend:
                take_results(run, backend)
            _count(run, state, Todo.read(run))
            run.save(state)
    return state


def rescue_orphans(home: Home) -> None:
    """Take in what was finished for commands that were killed, so that no other run computes it again."""
    for state in run_states(home):
        if state.state == "running" and state.cluster is None and not is_driving(state.driver):
            refresh(home, state.run_id)


def _reconcile(run: Run, backend: Backend) -> RunState:
    with run.lock():
        state = run.read()
        if state.cancel_requested:
            raise IncompleteRunError(f"Run {run.run_id} was cancelled. Its finished results are kept.")
        if state.state == "finished":
            return state
        if state.state != "running":
            # Its sensor was cleared, so it gets another chance.
            state.state, state.abandoned, state.setbacks = "running", {}, {}
        try:
            _Step(run, state, backend).take()
        except ClusterError as error:
            state.unreachable_since = state.unreachable_since or time.time()
            waited = time.time() - state.unreachable_since
            if isinstance(error, UnreachableError) and waited < backend.limits.patience:
                state.message = f"no answer for {duration_text(waited)}: {error}"
            else:
                close(run, state, backend, "incomplete", f"Cluster {state.cluster_name}: {error}")
                raise IncompleteRunError(state.message) from None
        else:
            state.unreachable_since = None
        run.save(state)
        return state


def _count(run: Run, state: RunState, todo: Todo) -> dict[str, int]:
    """Update the state's counts. Returns the missing jobs' places by their key."""
    index = read_index(run.home, ["job_key", "run_id", "status"])
    own = index.filter(pc.equal(index["run_id"], run.run_id))
    done = set(own["job_key"].to_pylist())
    missing = {job.key: place for place, job in enumerate(todo.jobs) if job.key not in done}
    if len(missing) < state.missing:
        state.last_result_at = time.time()
    state.missing, state.failed = len(missing), len(own.filter(pc.not_equal(own["status"], "ok")))
    state.missing_forecast_seconds = sum(todo.forecast_seconds[place] for place in missing.values())
    return missing


class _Step:
    def __init__(self, run: Run, state: RunState, backend: Backend) -> None:
        self._run, self._state, self._backend, self._limits = run, state, backend, backend.limits
        self._todo = Todo.read(run)

    def take(self) -> None:
        run, state, backend = self._run, self._state, self._backend
        queue = Queue({}, {}, {})
        # The queue comes first: a task that is gone from it has written all that it ever will.
        if state.is_staged:
            queue = backend.poll()
            take_results(run, backend)
        missing = _count(run, state, self._todo)
        state.abandoned = {key: reason for key, reason in state.abandoned.items() if key in missing}
        under_way = self._review(queue, missing)
        waiting = [
            place for key, place in missing.items() if key not in under_way and key not in state.abandoned
        ]
        if not waiting and not under_way:
            close(run, state, backend, "incomplete" if missing else "finished", abandoned_message(run, state))
            return
        own = {submission.name for submission in state.submissions}
        tasks = Counter(text.lower() for task, text in queue.live.items() if task.submission in own)
        state.message = ", ".join(f"{count} {text}" for text, count in tasks.items()) if state.cluster else ""
        if waiting and not state.is_staged:
            backend.stage({self._todo.jobs[place].table for place in waiting})
            state.is_staged = True
            queue = backend.poll()
        if waiting:
            self._feed(waiting, queue)

    def _review(self, queue: Queue, missing: dict[str, int]) -> set[str]:
        """Close the chunks that delivered or are lost. Returns the keys that the others may still bring."""
        state, now = self._state, time.time()
        under_way: set[str] = set()
        lost: dict[Task, tuple[Submission, list[Job], int]] = {}
        for submission in state.submissions:
            self._drop_if_blocked(submission, queue)
            lines = self._run.workspace.chunks(submission.name).read_text().splitlines()
            for index in list(submission.open_chunks):
                task, jobs = Task(submission.name, index), chunk_from_line(lines[index])
                absent = [job for job in jobs if job.key in missing]
                submission.confirmed |= task in queue.live or task in queue.ended or len(absent) < len(jobs)
                if task in queue.live:
                    submission.missed_since.pop(index, None)
                if not absent:
                    submission.open_chunks.remove(index)
                elif (
                    task in queue.live
                    or now - submission.missed_since.setdefault(index, now) < self._limits.result_delay
                ):
                    under_way.update(job.key for job in absent)
                else:
                    lost[task] = (submission, absent, len(jobs) - len(absent))
        autopsies = self._backend.examine(list(lost), queue) if lost else []
        for (task, (submission, absent, delivered)), autopsy in zip(lost.items(), autopsies, strict=True):
            submission.open_chunks.remove(task.chunk)
            # A submission that never reached Slurm is nothing to hold against its jobs.
            if submission.confirmed or autopsy.journal or autopsy.log:
                recovery.write_off(state, absent, delivered, autopsy, self._limits)
        state.submissions = [submission for submission in state.submissions if submission.open_chunks]
        return under_way

    def _drop_if_blocked(self, submission: Submission, queue: Queue) -> None:
        reason = next(
            (text for task, text in queue.blocked.items() if task.submission == submission.name), None
        )
        if reason is None:
            return
        asked = Resources(submission.seconds or math.inf, submission.megabytes or math.inf)
        if not recovery.lower_ceiling(self._state, asked, self._limits):
            raise RefusedError(
                f"Slurm will never start these jobs: {reason}. Check partition, time_limit, memory and "
                "sbatch_options in the cluster file."
            )
        self._backend.cancel([submission.name])
        submission.open_chunks.clear()

    def _feed(self, waiting: list[int], queue: Queue) -> None:
        state, limits = self._state, self._limits
        unseen = [
            Task(each.name, index)
            for each in state.submissions
            if not each.confirmed
            for index in each.open_chunks
        ]
        room = limits.queued - len(queue.live.keys() | unseen)
        if room <= 0:
            return
        kinds: dict[tuple[Resources, int], list[int]] = defaultdict(list)
        for place in waiting:
            setback = state.setbacks.get(self._todo.jobs[place].key)
            most_jobs = min(limits.jobs_per_chunk, setback.most_jobs if setback else limits.jobs_per_chunk)
            kinds[recovery.resources_for(state, setback, limits), most_jobs].append(place)
        chunks: dict[Resources, list[list[Job]]] = defaultdict(list)
        for (resources, most_jobs), places in sorted(kinds.items(), key=lambda kind: kind[0][1]):
            chunks[resources] += self._todo.pack(places, limits, limits.usual.seconds, most_jobs)
        for resources, pending in chunks.items():
            while pending and room > 0:
                size = min(len(pending), room, limits.array_size, state.largest_array or room)
                if not self._submit(pending[:size], resources):
                    return
                pending, room = pending[size:], room - size

    def _submit(self, chunks: list[list[Job]], resources: Resources) -> bool:
        run, state = self._run, self._state
        name = submission_name(run, state.submitted)
        seconds, megabytes = (None if math.isinf(amount) else amount for amount in resources)
        submission = Submission(
            name=name, seconds=seconds, megabytes=megabytes, open_chunks=list(range(len(chunks)))
        )
        write_text(run.workspace.chunks(name), chunks_to_text(chunks))
        # Recorded first: sbatch may fail to answer and queue the array all the same.
        state.submitted += 1
        state.submissions.append(submission)
        run.save(state)
        try:
            self._backend.submit(name, len(chunks), resources)
        except (TooManyTasksError, RefusedError) as error:
            state.submissions.pop()
            state.submitted -= 1
            if isinstance(error, RefusedError) and not recovery.lower_ceiling(state, resources, self._limits):
                raise
            if isinstance(error, TooManyTasksError):
                state.largest_array = max(1, len(chunks) // 2)
                state.message = f"the site takes no more tasks for now: {error}"
            return False
        submission.confirmed = True
        return True
