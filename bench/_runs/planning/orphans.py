"""Orphans: runs that nobody drives, because they were detached or their command was killed."""

from __future__ import annotations

from collections.abc import Collection

from bench._cluster.backend import ClusterError
from bench._errors import DamagedFileError
from bench._home import Home
from bench._runs.driving import closing, reconciling
from bench._runs.pending_jobs import PendingJobs
from bench._runs.state import Run, RunState, run_states
from bench._store.run_tables import read_rows, read_run
from bench._store.tables import DatasetRow
from bench._wording import Say, WarningLine


def rescue_orphans(home: Home, tables: Collection[str | None], say: Say) -> None:
    """Collect what orphans have finished, so that it is not computed again.

    A cluster is asked only about runs on one of these tables, as no other can have a job in common.
    """
    for state in run_states(home):
        if not (state.state == "running" or state.is_staged) or Run(home, state.run_id).lease.is_held:
            continue
        try:
            if state.cluster is None or _uses_any(home, state, tables):
                _collect_or_end_as_superseded(home, state, say)
        except (ClusterError, DamagedFileError) as error:
            say(WarningLine(f"what run {state.run_id} has finished may be computed again: {error}"))


def _uses_any(home: Home, state: RunState, tables: Collection[str | None]) -> bool:
    return any(
        row.content_hash and row.content_hash in tables for row in read_rows(home, state.run_id, DatasetRow)
    )


def _collect_or_end_as_superseded(home: Home, state: RunState, say: Say) -> None:
    """Collect an orphan's results, or end it if it is stopped or can no longer run."""
    if state.state != "running":
        # It was stopped while its cluster was out of reach.
        closing.release(home, state.run_id)
        return
    try:
        PendingJobs.read(Run(home, state.run_id))
    except DamagedFileError as error:
        say(WarningLine(error))
        closing.release(home, state.run_id, "its plan is damaged")
    else:
        reconciling.refresh(home, state.run_id)


def settle_orphans(home: Home, new: RunState, computing: Collection[str], say: Say) -> None:
    """End the orphans of a new run's study that are done, and warn of jobs that are computed twice."""
    for state in run_states(home):
        is_earlier = state.study == new.study and state.run_id != new.run_id
        run = Run(home, state.run_id)
        if not is_earlier or state.state != "running" or run.lease.is_held:
            continue
        try:
            if not state.missing:
                _end_as_superseded(run, new.run_id)
            elif state.driver is None and any(job.key in computing for job in PendingJobs.read(run).jobs):
                warning = (
                    f"the detached run {state.run_id} has unfinished jobs that this run computes too. "
                    f"`benchgrid cancel {state.run_id}` stops it."
                )
                say(WarningLine(warning))
        except DamagedFileError as error:
            say(WarningLine(error))


def _end_as_superseded(run: Run, successor: str) -> None:
    """End an orphan whose results a later run has taken over.

    Not as finished: it was never checked for alarms, so it must not become their baseline.
    """
    # The command of a fresh run would compute everything again, if it found no run to attach to.
    if read_run(run.home, run.run_id).fresh:
        return
    with run.lock():
        state = run.read()
        if state.state == "running" and not run.lease.is_held:
            with run.backend() as backend:
                closing.close(run, state, backend, "cancelled", f"Run {successor} took over its results.")
