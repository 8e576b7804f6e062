"""A run's progress as seen from outside: whether a driver is at work on it, and how far it is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bench._home import Home
from bench._runs.lease import LeaseFile
from bench._runs.request import dag_run_of
from bench._runs.state import Run, RunState
from bench._wording import wait_text

if TYPE_CHECKING:
    import duckdb

# An Airflow task polls at least every two minutes, and may then have to wait for a slot.
_MAX_SILENCE_SECONDS = 300


@dataclass(frozen=True)
class Progress:
    """What `status` and the pages show of a run."""

    # Whether a command or an Airflow task is taking the run to its end.
    is_attended: bool
    eta_seconds: float | None
    message: str
    line: str


def observe(home: Home, state: RunState) -> Progress:
    """Return a run's progress.

    There is no ETA for a run that nothing is known to work on. No cluster is contacted.
    """
    if state.state != "running":
        return Progress(False, None, state.message, state.progress_line())
    run = Run(home, state.run_id)
    why_unattended = _why_unattended(run.lease)
    is_idle = state.cluster is None and state.is_staged and state.missing > 0 and not _has_live_pool(run)
    if state.cancel_requested:
        message = "stopping"
    elif is_idle and why_unattended:
        message = f"no worker is running, and {why_unattended}"
    elif is_idle:
        # Workers end when their jobs are done, which the state learns only at the next poll.
        message = "the next poll collects what the workers have finished"
    elif why_unattended:
        message = why_unattended
    else:
        return Progress(True, state.eta_seconds, state.message, state.progress_line())
    stalled = state.model_copy(update={"message": message, "preparing": "", "last_result_at": None})
    return Progress(not why_unattended, None, message, stalled.progress_line())


def failures_so_far(
    database: duckdb.DuckDBPyConnection, run_ids: list[str]
) -> dict[str, list[dict[str, Any]]]:
    """Count each run's failed jobs by learner and cause, commonest first."""
    result = database.execute(
        """SELECT run_id, count(*) AS jobs, learner, status, min(job_key) AS example, min(message) AS message
        FROM history WHERE run_id IN (SELECT unnest(?::VARCHAR[])) AND selected AND status != 'ok'
        GROUP BY run_id, learner, status, regexp_replace(message, '[0-9]+', '', 'g')
        ORDER BY jobs DESC, learner""",
        [run_ids],
    )
    names = [column[0] for column in result.description[1:]]
    failures: dict[str, list[dict[str, Any]]] = {run_id: [] for run_id in run_ids}
    for run_id, *values in result.fetchall():
        failures[run_id].append(dict(zip(names, values, strict=True)))
    return failures


def _why_unattended(file: LeaseFile) -> str:
    """Say why no driver is at work on the run, or return an empty text if one is."""
    lease = file.read()
    if lease is None or not file.is_held:
        return "no command is attached; run the study again to finish it"
    if dag_run_of(lease.holder) is None:
        return ""
    if lease.pause_reason:
        return lease.pause_reason
    silence = lease.seconds_since_renewal
    if silence > _MAX_SILENCE_SECONDS:
        return f"Airflow has not polled it for {wait_text(silence)}; is its scheduler up?"
    return ""


def _has_live_pool(run: Run) -> bool:
    with run.backend() as backend:
        return bool(backend.poll().live)
