"""A process beside the scheduler that keeps benchgrid's runs and Airflow's DAG runs in agreement.

No task can do that: Airflow starts none for a DAG run that was marked by hand, paused or deleted. The
process also starts the DAG runs that the pages ask for.
"""

from __future__ import annotations

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench._home import Home
from bench._runs.request import airflow_driver, dag_run_of, driver_folder
from bench._runs.stages import Stage
from bench._runs.state import Run, RunState, run_states
from benchgrid_airflow._actions.store import remove_old_files
from benchgrid_airflow._environment import this_airflow
from benchgrid_airflow._internals import DagRunStatus, dag_run_status, fail_dag_run, task_states
from benchgrid_airflow._study_summaries import summaries_for_dag
from benchgrid_airflow._trigger_queue import start_queued

_CHECK_SECONDS = 3
# A user on a page waits for this one.
_QUEUE_SECONDS = 0.5
_TIDY_SECONDS = 600
_CLUSTER_CONTACT_SECONDS = 60
# Another Airflow may use the same home. Its runs are unknown here, but its tasks keep polling them.
_MAX_FOREIGN_SILENCE_SECONDS = 600
# An editor or git may take a study's file away for a moment.
_GONE_SECONDS = 10
_PAUSED = "its DAG is paused; unpause it to finish the run"
_NOT_PARSED = "Airflow cannot parse its DAG; the jobs go on, and the run ends once it can"


class Watchdog:
    """Compares each run with its DAG run, and cancels, ends or collects it where the two disagree."""

    def __init__(self, home: Home) -> None:
        self._home = home
        # Runs whose DAG run has been seen under way in this Airflow.
        self._watched: set[str] = set()
        self._contacted_at: dict[str, float] = {}
        self._gone_since: dict[str, float] = {}
        self._actions: dict[str, threading.Thread] = {}

    def check(self) -> None:
        """Check every run of concern once, and start a thread for each that needs an action."""
        self._actions = {run_id: action for run_id, action in self._actions.items() if action.is_alive()}
        for state in run_states(self._home):
            is_unfinished = state.state == "running" or state.is_staged
            lease = Run(self._home, state.run_id).lease.read()
            has_lease = lease is not None and lease.holder == state.driver
            is_of_concern = is_unfinished or has_lease or state.run_id in self._watched
            if is_of_concern and state.run_id not in self._actions and (action := self._action_for(state)):
                # One cluster that does not answer must not hold up the other runs.
                self._actions[state.run_id] = threading.Thread(target=action, daemon=True)
                self._actions[state.run_id].start()

    def _action_for(self, state: RunState) -> Callable[[], None] | None:
        """Decide what must be done about a run, if anything."""
        dag_run = dag_run_of(state.driver)
        is_to_be_cancelled = state.cancel_requested and state.state == "running"
        if dag_run is None:
            return partial(self._cancel, state) if is_to_be_cancelled else None
        status = dag_run_status(*dag_run)
        if status is None and state.run_id not in self._watched and not self._is_abandoned(state):
            return None
        if status is None or status.has_ended or (status.is_stale and self._is_removed(state, *dag_run)):
            # A cluster that could not be cleaned up is tried again now and then.
            if state.state != "running" and state.is_staged and not self._is_due(state):
                return None
            if not state.is_staged:
                self._watched.discard(state.run_id)
            return partial(self._end, state, dag_run, status)
        self._watched.add(state.run_id)
        if is_to_be_cancelled:
            return partial(self._cancel, state)
        if state.cancel_requested and (status.is_paused or status.is_stale):
            # The next poll would fail the DAG run, but a paused DAG gets none.
            return partial(fail_dag_run, *dag_run)
        return self._handle_pause(state, _pause_reason(status))

    def _is_removed(self, state: RunState, dag_id: str, dag_run_id: str) -> bool:
        """Whether the study behind a stale DAG has been removed.

        A DAG also goes stale when a parse fails or is slow. Only a study that stays gone is evidence.
        """
        is_own_dag = state.driver == airflow_driver(dag_id, dag_run_id)
        # A folder that is not mounted has no studies either.
        is_listed = is_own_dag and self._home.studies.is_dir()
        if not is_listed or summaries_for_dag(self._home, dag_id):
            self._gone_since.pop(state.run_id, None)
            return False
        return time.time() - self._gone_since.setdefault(state.run_id, time.time()) > _GONE_SECONDS

    def _is_abandoned(self, state: RunState) -> bool:
        """Whether a run whose DAG run is unknown here has lost it, and is not another Airflow's."""
        run = Run(self._home, state.run_id)
        lease = run.lease.read()
        if lease is None:
            return time.time() - run.state_path.stat().st_mtime > _MAX_FOREIGN_SILENCE_SECONDS
        return lease.airflow == this_airflow() or lease.seconds_since_renewal > _MAX_FOREIGN_SILENCE_SECONDS

    def _handle_pause(self, state: RunState, reason: str | None) -> Callable[[], None] | None:
        """Record on the lease why the DAG is paused, if it is.

        The jobs that were submitted go on during a pause, so their results are still brought home.
        """
        lease = Run(self._home, state.run_id).lease
        if state.state == "running" and lease.read() is None:
            # It was damaged, or an older release planned the run. A paused DAG would never repair that.
            lease.acquire(str(state.driver), airflow=this_airflow())
        lease.set_pause_reason(reason)
        if reason is None or state.state != "running":
            return None
        return partial(self._collect, state) if state.missing and self._is_due(state) else None

    def _is_due(self, state: RunState) -> bool:
        """Whether the run's cluster may be contacted again. If so, the interval starts anew."""
        if time.time() - self._contacted_at.get(state.run_id, 0) < _CLUSTER_CONTACT_SECONDS:
            return False
        self._contacted_at[state.run_id] = time.time()
        return True

    def _collect(self, state: RunState) -> None:
        from bench._runs.driving.reconciling import refresh

        refresh(self._home, state.run_id)

    def _cancel(self, state: RunState) -> None:
        from bench._runs.driving.closing import cancel
        from bench._store.database import refresh_database

        cancel(self._home, state.run_id)
        refresh_database(self._home)

    def _end(self, state: RunState, dag_run: tuple[str, str], status: DagRunStatus | None) -> None:
        """Stop a run whose DAG run has ended or is gone, and release its lease."""
        from bench._runs.driving.closing import release
        from bench._store.database import refresh_database

        if status is None:
            cause = "its DAG run was deleted"
        elif status.state == "success" and _was_marked_as_failed(state, *dag_run):
            cause = "its DAG run ended as failed"
            fail_dag_run(*dag_run)
        elif status.has_ended:
            cause = f"its DAG run ended as {status.state}"
        else:
            cause = "its study's file was removed, or has another name now"
            fail_dag_run(*dag_run)
        if state.state == "running" or state.is_staged:
            release(self._home, state.run_id, cause)
        Run(self._home, state.run_id).lease.release(str(state.driver))
        shutil.rmtree(driver_folder(self._home, str(state.driver)), ignore_errors=True)
        refresh_database(self._home)


def _pause_reason(status: DagRunStatus) -> str | None:
    if status.is_paused:
        return _PAUSED
    return _NOT_PARSED if status.is_stale else None


def _was_marked_as_failed(state: RunState, dag_id: str, dag_run_id: str) -> bool:
    """Whether a study's own DAG run, which is called a success, was in fact marked as failed.

    Marking fails the task at work and skips the rest. SQLite locks no rows, so a scheduler that is looking at
    the run just then counts the skipped tasks as a success, and overwrites the mark.
    """
    if state.state != "running" or state.driver != airflow_driver(dag_id, dag_run_id):
        return False
    tasks = task_states(dag_id, dag_run_id)
    return (Stage.REPORT, "skipped") in tasks and any(task_state == "failed" for _, task_state in tasks)


@dataclass
class _Chore:
    """Something to do again and again, whatever became of it the last time."""

    work: Callable[[], None]
    interval_seconds: float
    due_at: float = 0
    last_error: str = ""

    def do_if_due(self) -> None:
        if time.monotonic() < self.due_at:
            return
        try:
            self.work()
            self.last_error = ""
        except Exception as error:
            # Airflow's database may be away for a moment, and nobody would start the watchdog again.
            if repr(error) != self.last_error:
                print(f"benchgrid's watchdog will try again after {error!r}", file=sys.stderr, flush=True)
            self.last_error = repr(error)
        self.due_at = time.monotonic() + self.interval_seconds


def main(scheduler: int) -> None:
    """Check the runs every few seconds, for as long as the scheduler with this pid is the parent."""
    home = Home.locate()
    chores = [
        _Chore(Watchdog(home).check, _CHECK_SECONDS),
        _Chore(partial(start_queued, home), 0),
        _Chore(partial(remove_old_files, home), _TIDY_SECONDS),
    ]
    while os.getppid() == scheduler:
        for chore in chores:
            chore.do_if_due()
        time.sleep(_QUEUE_SECONDS)


if __name__ == "__main__":
    main(int(sys.argv[1]))
