"""The one step that compares a run's jobs, its results and the queue, and submits what is missing.

Submit task, sensor and command line all call it, so any of them can be stopped and started at any time.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable

import pyarrow.compute as pc

from bench._cluster.backend import Backend, ClusterError, PurgedError, Queue, UnreachableError
from bench._errors import IncompleteRunError
from bench._home import Home
from bench._runs.driving.closing import (
    abandoned_message,
    close,
    close_at_budget,
    collect_results,
    count_results,
    stop_for_ensembles,
)
from bench._runs.driving.recovery import review
from bench._runs.driving.submitting import Submitter
from bench._runs.pending_jobs import PendingJobs
from bench._runs.state import Run, RunState
from bench._store.run_tables import read_run_table
from bench._wording import wait_text

_MAX_PAUSE_SECONDS = 30
_MAX_PURGES = 3
_LONG_JOB_SECONDS = 10


def advance(home: Home, run_id: str, seconds: float, on_progress: Callable[[RunState], None]) -> RunState:
    """Reconcile at least once, and again until the run has ended or `seconds` have passed.

    Raises IncompleteRunError if the run was cancelled or cannot go on.
    """
    run, started = Run(home, run_id), time.monotonic()
    with run.backend() as backend:
        while True:
            state = _reconcile(run, backend)
            run.lease.renew()
            on_progress(state)
            waited = time.monotonic() - started
            if state.state != "running" or waited >= seconds:
                return state
            # Each poll can leave a file, so a long run asks less often.
            backend.pause(min(0.5 + waited / 20, _MAX_PAUSE_SECONDS))


def refresh(home: Home, run_id: str) -> RunState:
    """Collect the results that have appeared, and submit nothing."""
    run = Run(home, run_id)
    with run.lock():
        state = run.read()
        if state.state == "running" and state.is_staged:
            with run.backend() as backend:
                collect_results(run, backend)
            count_results(run, state, PendingJobs.read(run))
            run.save(state)
    return state


def _reconcile(run: Run, backend: Backend) -> RunState:
    """Take one step under the run's lock. A cluster that does not answer is given `patience`."""
    with run.lock():
        state = run.read()
        if state.cancel_requested:
            raise IncompleteRunError(f"Run {run.run_id} was cancelled. Its finished results are kept.")
        if state.state == "finished":
            return state
        if state.state != "running":
            # Its sensor was cleared, so it gets another chance.
            state.move_to("running")
            state.abandoned, state.retries = {}, {}
            state.purges, state.turned_away_since = 0, None
        try:
            _take_step(run, state, backend)
        except ClusterError as error:
            state.unreachable_since = state.unreachable_since or time.time()
            waited = time.time() - state.unreachable_since
            if isinstance(error, UnreachableError) and waited < backend.limits.patience:
                state.message = f"no answer for {wait_text(waited)}: {error}"
            else:
                close(run, state, backend, "incomplete", f"Cluster {state.cluster_name}: {error}")
                raise IncompleteRunError(state.message) from None
        else:
            state.unreachable_since = None
        run.save(state)
        return state


def _take_step(run: Run, state: RunState, backend: Backend) -> None:
    """Collect results, review the lost chunks, and then end the run or submit what is missing."""
    pending = PendingJobs.read(run)
    queue = Queue()
    # The queue comes first: a task that is gone from it has written all that it ever will.
    if state.is_staged:
        queue = backend.poll()
        collect_results(run, backend)
    missing, pending = count_results(run, state, pending)
    state.abandoned = {key: reason for key, reason in state.abandoned.items() if key in missing}
    try:
        under_way = review(run, state, backend, queue, missing.keys())
    except PurgedError as error:
        _start_afresh(state, backend, error)
        under_way, queue = set(), Queue()
    waiting = [
        position for key, position in missing.items() if key not in under_way and key not in state.abandoned
    ]
    running = {key: seconds for key, seconds in queue.running.items() if key in under_way}
    spent = state.forecast_seconds - state.missing_forecast_seconds + sum(running.values())
    if state.budget and (not missing or state.budget.is_overrun(spent)):
        if not stop_for_ensembles(
            run, state, backend, [pending.jobs[position] for position in missing.values()], spent
        ):
            close_at_budget(run, state, backend, running)
        return
    if not waiting and not under_way:
        close(run, state, backend, "incomplete" if missing else "finished", abandoned_message(run, state))
        return
    state.message = ", ".join([*_task_counts(state, queue), *_long_job(run, running)])
    state.preparing = queue.preparing
    if waiting and not state.is_staged:
        backend.stage({pending.jobs[position].table for position in waiting})
        state.is_staged = True
        queue = backend.poll()
    # An ensemble's job is short and reads its members' records, so all of them go last, in one submission.
    if any(
        not pending.jobs[position].members for key, position in missing.items() if key not in state.abandoned
    ):
        waiting = [position for position in waiting if not pending.jobs[position].members]
    if waiting:
        Submitter(run, state, backend, pending, queue).submit(waiting)


def _task_counts(state: RunState, queue: Queue) -> list[str]:
    """Count the run's live tasks by their state in the scheduler, such as "3 running"."""
    names = {submission.name for submission in state.submissions}
    counts = Counter(text.lower() for task, text in queue.live.items() if text and task.submission in names)
    return [f"{count} {text}" for text, count in counts.items()]


def _long_job(run: Run, running: dict[str, float]) -> list[str]:
    """Name the job that has run longest, if any has run long, to show that the run is alive."""
    if max(running.values(), default=0) < _LONG_JOB_SECONDS:
        return []
    key = max(running, key=running.__getitem__)
    job = read_run_table(run.home, run.run_id, "run_jobs").filter(pc.field("job_key") == key).to_pylist()[0]
    return [f"{job['learner']} has worked on {job['dataset']} for {wait_text(running[key])}"]


def _start_afresh(state: RunState, backend: Backend, purge: PurgedError) -> None:
    """Give up the tasks that lost their files, so that all is uploaded again. No job is to blame."""
    if state.purges >= _MAX_PURGES:
        raise ClusterError(f"{purge}\nThis has happened {state.purges + 1} times. Choose another `workdir`.")
    backend.cancel([submission.name for submission in state.submissions])
    # Fails, with a hint, if the purge took the workers' Python too.
    backend.versions([])
    state.submissions, state.is_staged = [], False
    state.purges += 1
