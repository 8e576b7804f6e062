"""Collects a run's results, and ends a run in each of the ways that it can end."""

from __future__ import annotations

import shutil
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from bench._cluster.backend import SUBMISSION_PREFIX, Backend, ClusterError
from bench._errors import DamagedFileError
from bench._home import Home
from bench._runs.budget import Budget, costliest, rounds_of_keys, rounds_of_rows
from bench._runs.pending_jobs import PendingJobs
from bench._runs.state import Run, RunState, utc
from bench._runs.transitions import State
from bench._secrets import masked
from bench._store.records import gather, identities, read_index, read_records
from bench._store.run_tables import read_run, read_run_table, write_rows, write_run_table
from bench._store.tables import RunRow
from bench._worker.plan import Job

_MAX_REASONS_SHOWN = 5
_CANCELLED = "The run was cancelled."


def submission_name(run: Run, number: int) -> str:
    return f"{SUBMISSION_PREFIX}{run.run_id}-{number}"


def collect_results(run: Run, backend: Backend) -> None:
    """Move the results that have appeared into the home's records.

    A damaged file is dropped, so its jobs count as missing.
    """
    files = backend.collect()
    if files:
        gather(run.home, (records for records in map(read_records, files) if records is not None))
        backend.acknowledge()


class Counted(NamedTuple):
    #: The positions of the jobs to run, by key.
    missing: dict[str, int]
    #: The jobs, with the measured or estimated times in place of their forecasts.
    estimated: PendingJobs


def count_results(run: Run, state: RunState, pending: PendingJobs) -> Counted:
    """Update the state's counts, estimates and budget."""
    index = read_index(run.home, ["job_key", "run_id", "status", "job_cpu_seconds", "cold_cpu_seconds"])
    records = index.filter(pc.equal(index["run_id"], run.run_id))
    done, cold = (
        dict(zip(records["job_key"].to_pylist(), records[column].fill_null(0).to_pylist(), strict=True))
        for column in ("job_cpu_seconds", "cold_cpu_seconds")
    )
    jobs, seconds = pending.jobs, pending.estimates(done, cold)
    # The jobs that the run is expected to reach, and those that may be submitted by now.
    expected = released = list(range(len(jobs)))
    if budget := state.budget:
        rounds = _revise_budget(run, budget, jobs, seconds, done)
        released = [position for position in expected if rounds[position] < budget.released]
        expected = [position for position in expected if rounds[position] < budget.reach]
        state.jobs = budget.expected_jobs
    missing = [position for position in expected if jobs[position].key not in done]
    if len(expected) - len(missing) > state.to_compute - state.missing:
        state.last_result_at = time.time()
    state.to_compute = len(expected)
    state.missing = len(missing)
    state.failed = len(records.filter(pc.not_equal(records["status"], "ok")))
    state.forecast_seconds = sum(seconds[position] for position in expected)
    state.missing_forecast_seconds = sum(seconds[position] for position in missing)
    to_run = {jobs[position].key: position for position in released if jobs[position].key not in done}
    return Counted(to_run, replace(pending, forecast_seconds=seconds))


def _revise_budget(
    run: Run, budget: Budget, jobs: Sequence[Job], seconds: Sequence[float], done: Mapping[str, float]
) -> list[int]:
    """Revise the budget by the jobs' latest times, and return each job's round."""
    by_key = rounds_of_keys(_jobs_of(run), is_newest_first=budget.is_newest_first)
    # A job that `close_at_budget` has dropped from the manifest lies beyond every round.
    beyond_last = len(budget.jobs)
    rounds = [by_key.get(job.key, beyond_last) for job in jobs]
    seconds_by_round: dict[int, float] = defaultdict(float)
    for number, job_seconds in zip(rounds, seconds, strict=True):
        seconds_by_round[number] += job_seconds
    open_rounds = (number for number, job in zip(rounds, jobs, strict=True) if job.key not in done)
    budget.revise(seconds_by_round, min(open_rounds, default=beyond_last), is_measured=bool(done))
    return rounds


def _jobs_of(run: Run) -> dict[str, list[Any]]:
    return dict(read_run_table(run.home, run.run_id, "run_jobs").to_pydict())


def stop_for_ensembles(
    run: Run, state: RunState, backend: Backend, missing: Sequence[Job], spent: float
) -> bool:
    """Once the time is up, cancel all but the ensembles of splits that lack nothing else.

    `spent` is the CPU time of the run's jobs so far. Returns False if there are no such ensembles.
    """
    budget = state.budget
    assert budget is not None
    rounds = rounds_of_keys(_jobs_of(run), is_newest_first=budget.is_newest_first)
    reach = min((rounds[job.key] for job in missing if not job.members), default=budget.released)
    if budget.is_stopped or all(rounds[job.key] >= reach for job in missing):
        return False
    backend.cancel([submission.name for submission in state.submissions])
    state.submissions = []
    budget.stop_at(reach, spent)
    return True


def close_at_budget(run: Run, state: RunState, backend: Backend, running: Mapping[str, float]) -> None:
    """End the run with the splits that every pipeline has. `running` has the CPU time of unfinished jobs."""
    budget, jobs = state.budget, _jobs_of(run)
    assert budget is not None
    index = read_index(run.home, ["job_key", "run_id", "job_cpu_seconds"])
    measured = dict(zip(identities(index), index["job_cpu_seconds"].fill_null(0).to_pylist(), strict=True))
    rounds = rounds_of_rows(jobs, is_newest_first=budget.is_newest_first)
    rows = list(zip(rounds, jobs["job_key"], jobs["computed_by"], jobs["learner"], strict=True))
    open_rounds = (
        number for number, key, source, _ in rows if number is not None and (key, source) not in measured
    )
    complete = min(open_rounds, default=len(budget.jobs))
    if not complete:
        spent: dict[str, float] = defaultdict(float)
        for number, key, source, learner in rows:
            if number == 0:
                spent[learner] += measured.get((key, source), running.get(key, 0))
        message = (
            f"The budget of {budget} ran out before the first split was done, mostly for {costliest(spent)}. "
            "Raise it, or leave out the costly learners. Finished results are kept."
        )
        close(run, state, backend, "incomplete", message)
        return
    budget.stop_at(complete)
    state.abandoned = {}
    # Saved first, so that a run that is cut off here does not look for the rounds that it has dropped.
    run.save(state)
    is_kept = [number is None or number < complete for number in rounds]
    write_run_table(run.home, run.run_id, "run_jobs", pa.table(jobs).filter(is_kept))
    further = " A larger one goes on from there." if complete < len(budget.jobs) else ""
    close(run, state, backend, "finished", budget.sentence("paid for") + further)


def close(run: Run, state: RunState, backend: Backend, outcome: State, message: str) -> None:
    """End the run: cancel what is left of it, collect its last results, and only then clean up."""
    state.move_to(outcome)
    state.message = state.end_reason = message
    state.preparing = ""
    state.unreachable_since = None
    if state.is_staged:
        try:
            submitted = {submission_name(run, number) for number in range(state.submitted)}
            alive = submitted & {task.submission for task in backend.poll().live}
            if alive:
                backend.cancel(sorted(alive))
            collect_results(run, backend)
            # A damaged file must not keep a run from ending.
            with suppress(DamagedFileError):
                count_results(run, state, PendingJobs.read(run))
            backend.clean()
            state.is_staged, state.submissions = False, []
            shutil.rmtree(run.workspace.chunks("").parent, ignore_errors=True)
        except ClusterError as error:
            state.message += f"\nThe cluster was not cleaned up ({error}); `benchgrid cancel` tries again."
    run.save(state)
    row = read_run(run.home, run.run_id)
    row.state = outcome
    # A finished run's message is part of its report, which must not quote the cluster's errors.
    row.message = masked((message if outcome == "finished" else state.message).strip()) or None
    row.ended_at = utc(time.time())
    write_rows(run.home, run.run_id, RunRow, [row])


def cancel(home: Home, run_id: str) -> RunState:
    """Stop the run's own tasks. Whoever drives the run fails at the next poll."""
    return _stop(Run(home, run_id), _CANCELLED, tell_driver=True)


def ask_to_cancel(home: Home, run_id: str) -> None:
    """Leave the cancelling to the driver or the scheduler's watchdog, which run where the workers do."""
    run = Run(home, run_id)
    with run.lock():
        state = run.read()
        if state.state == "running":
            run.save(state.model_copy(update={"cancel_requested": True}))


def release(home: Home, run_id: str, cause: str = "") -> RunState:
    """Leave nothing of the run in the queue. It is the driver's last act, however the driver ends."""
    ending = f": {cause}." if cause else "."
    message = f"The run was stopped before its jobs were done{ending}"
    return _stop(Run(home, run_id), message, tell_driver=False)


def detach(home: Home, run_id: str) -> None:
    """Leave the run without a driver, so that its jobs go on and a later command can attach."""
    run = Run(home, run_id)
    with run.lock():
        state = run.read()
        run.save(state.model_copy(update={"driver": None}))
        if state.driver is not None:
            run.lease.release(state.driver)


def _stop(run: Run, message: str, *, tell_driver: bool) -> RunState:
    """Cancel a run that is running, or clean up after one that has ended."""
    with run.lock():
        state = run.read()
        is_running = state.state == "running"
        if is_running and state.cancel_requested:
            message = _CANCELLED
        state.cancel_requested = tell_driver and (is_running or state.cancel_requested)
        if is_running:
            with run.backend() as backend:
                close(run, state, backend, "cancelled", message)
        elif state.is_staged:
            # An older release stored only the message.
            reason = state.message if state.end_reason is None else state.end_reason
            with run.backend() as backend:
                close(run, state, backend, state.state, reason)
        else:
            run.save(state)
        return state


def abandoned_message(run: Run, state: RunState) -> str:
    """Describe the jobs that were given up, grouped by their reason."""
    if not state.abandoned:
        return ""
    jobs = defaultdict(list)
    for job in read_run_table(run.home, run.run_id, "run_jobs").to_pylist():
        if job["job_key"] in state.abandoned:
            jobs[state.abandoned[job["job_key"]]].append(job)
    lines = [f"{len(state.abandoned):,} jobs were given up; the others are done."]
    for reason, (first, *others) in list(jobs.items())[:_MAX_REASONS_SHOWN]:
        named = "{job_key} ({dataset}, {learner}, {variant}, split {iteration})".format(**first)
        more = f" and {len(others):,} more" if others else ""
        lines.append(f"Job {named}{more}: {reason}")
    return "\n".join([*lines, "`benchgrid replay JOB_KEY` runs a job in the foreground."])
