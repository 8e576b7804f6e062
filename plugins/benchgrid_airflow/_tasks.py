"""The DAG's tasks. Each calls one stage, and imports it late, as every task parses the DAG file again."""

from __future__ import annotations

import logging
import math
import shutil
from typing import Any

from airflow.sdk import BaseSensorOperator, Context, get_current_context, task
from airflow.sdk.exceptions import AirflowSkipException

from bench._home import Home
from bench._runs.request import driver_folder
from bench._runs.state import Run, RunState, run_of_driver, run_states
from benchgrid_airflow._context import (
    command_request,
    current_driver,
    current_request,
    current_scope,
    earlier_failure,
    running_stage,
    say,
)
from benchgrid_airflow._environment import this_airflow
from benchgrid_airflow._executors import seconds_to_stay_with_workers

# Airflow's scheduler can fail a task that comes back sooner than about 5 s.
_POKE_INTERVAL_SECONDS = 15
_MAX_POKE_INTERVAL_SECONDS = 120
# A short run is waited for at once, which spares it the sensor's interval.
_SHORT_WAIT_SECONDS = 6
_YEAR_SECONDS = 365 * 86400


@task
def choose_datasets() -> list[int]:
    """Check the study, and list the data sets to fetch."""
    from bench._runs.planning import fetching, planner
    from benchgrid_airflow._model_path import require_lasting_model_path

    with running_stage() as home:
        request = current_request()
        planner.check(home, request)
        if not command_request():
            require_lasting_model_path(home, request.study)
        return fetching.datasets_to_fetch(request)


@task(map_index_template="{{ dataset }}", max_active_tis_per_dagrun=2)
def fetch(position: int) -> None:
    """Fetch one entry of the study's `datasets`."""
    from bench._runs.planning import fetching

    with running_stage() as home:
        context: Any = get_current_context()
        has_retries_left = context["ti"].try_number <= context["ti"].max_tries
        context["dataset"], problem = fetching.fetch(
            home, current_request(), position, say, has_retries_left=has_retries_left
        )
    if problem:
        # `plan` then fails for all such sets at once, or goes on without them.
        raise AirflowSkipException(problem)


@task(trigger_rule="none_failed_min_one_success")
def plan() -> str:
    """Plan the run, and return its id."""
    from bench._runs.driving import closing
    from bench._runs.planning import planner

    with running_stage() as home:
        request = current_request()
        run_id = planner.plan(home, request, say)
        # Clearing a DAG run after an edit gives it a new run, and nobody would be left to poll the old one.
        for state in run_states(home):
            if state.driver == request.driver and state.state == "running" and state.run_id != run_id:
                closing.release(home, state.run_id, "its DAG run was cleared and planned anew")
        return run_id


def _advance(home: Home, run_id: str, seconds: float) -> RunState:
    """Reconcile for `seconds`, or for as long as this task must stay with its local workers."""
    from bench._runs.driving.reconciling import advance

    run = Run(home, run_id)
    state = run.read()
    if state.driver is not None:
        # The lease was released if the DAG run had ended, and this task has been cleared since.
        run.lease.acquire(state.driver, airflow=this_airflow())
    if state.cluster is None and not command_request():
        seconds = max(seconds, seconds_to_stay_with_workers())
    return advance(home, run_id, seconds, lambda state: print(state.progress_line()))


@task
def submit(benchgrid_run: str) -> None:
    """Submit the jobs, and wait a few seconds if they are short."""
    with running_stage() as home:
        state = Run(home, benchgrid_run).read()
        seconds = _SHORT_WAIT_SECONDS if state.missing_forecast_seconds < _POKE_INTERVAL_SECONDS else 0
        _advance(home, benchgrid_run, seconds)


class WaitForJobs(BaseSensorOperator):
    """Reconciles at each poke, and gives up its worker slot in between."""

    template_fields = ("benchgrid_run",)

    def __init__(self, *, benchgrid_run: Any, **options: Any) -> None:
        super().__init__(
            mode="reschedule", poke_interval=_POKE_INTERVAL_SECONDS, timeout=_YEAR_SECONDS, **options
        )
        self.benchgrid_run = benchgrid_run

    def poke(self, context: Context) -> bool:
        """Reconcile, and poke less often the longer the run has left."""
        # Under a command there is no scheduler to give the slot to, and it would poke without a pause.
        seconds = math.inf if command_request() else 0
        with running_stage() as home:
            state = _advance(home, self.benchgrid_run, seconds)
        self.poke_interval = min(
            max(_POKE_INTERVAL_SECONDS, (state.eta_seconds or 0) / 10), _MAX_POKE_INTERVAL_SECONDS
        )
        return state.state != "running"


# Not a teardown: while one is pending, "Mark as failed" leaves the run's state to the scheduler, which
# counts the skipped tasks as a success. The watchdog stops the work of a run that was marked.
@task(trigger_rule="all_done")
def cancel_leftovers() -> None:
    """Cancel whatever the run still has in the queue, however its other tasks have ended."""
    from bench._runs.driving import closing, finishing

    with running_stage() as home:
        state = run_of_driver(home, current_driver())
        if state is not None and closing.release(home, state.run_id).state != "finished":
            finishing.load(home, state.run_id)
        if not command_request():
            shutil.rmtree(driver_folder(home, current_driver()), ignore_errors=True)


@task
def load(benchgrid_run: str) -> None:
    """Load the results into the database, and update the study's Asset."""
    from bench._runs.driving import finishing

    context = get_current_context()
    with running_stage() as home:
        loaded = finishing.load(home, benchgrid_run)
    for asset in context["outlets"]:
        context["outlet_events"][asset].extra = {**loaded, "database": str(home.database)}


@task
def statistics(benchgrid_run: str) -> None:
    """Run the statistical tests, and compare the run with earlier ones."""
    from bench import _analysis_stages

    with running_stage() as home:
        _analysis_stages.statistics(home, benchgrid_run)


@task
def time_analysis(benchgrid_run: str) -> None:
    """Analyse the pipelines' times."""
    from bench import _analysis_stages

    with running_stage() as home:
        _analysis_stages.time_analysis(home, benchgrid_run)


@task
def publish(benchgrid_run: str) -> None:
    """Publish the run's choice, if it passes the gate."""
    from bench._publishing.stage import publish_choice
    from bench._runs.driving import finishing

    with running_stage() as home:
        finishing.analyse(home, benchgrid_run)
        publish_choice(home, current_scope().study.path, benchgrid_run, say)


def _write_report(home: Home, run_id: str) -> None:
    from bench._runs.driving import finishing

    # Drawing logs every glyph that it puts in a PDF.
    for library in ("fontTools", "matplotlib"):
        logging.getLogger(library).setLevel(logging.WARNING)
    finishing.report(home, run_id)


# Whatever became of `publish`, the verdict stands. An alarm fails only `report`, so the Asset has it too.
@task(trigger_rule="all_done")
def answer() -> None:
    """Write the report, and update the Asset that carries the answer."""
    from bench._runs.outcome import outcome_of

    state = run_of_driver(Home.locate(), current_driver())
    if state is None or state.state != "finished":
        raise AirflowSkipException("The run did not finish, so it has no answer.")
    context = get_current_context()
    with running_stage() as home:
        _write_report(home, state.run_id)
        outcome = outcome_of(home, state.run_id)
    for asset in context["outlets"]:
        context["outlet_events"][asset].extra = outcome.model_dump(mode="json")


@task(trigger_rule="none_failed_min_one_success")
def report(benchgrid_run: str) -> str:
    """Log the answer and release the lease, and fail if the run has no answer or has regressed."""
    from bench._report.answer import summary
    from bench._runs.outcome import require_success

    with running_stage() as home:
        run = Run(home, benchgrid_run)
        path = home.report(run.read().study, benchgrid_run)
        if run.read().state != "finished" or not path.exists():
            _write_report(home, benchgrid_run)
        print(*summary(home, benchgrid_run), path, sep="\n")
        run.lease.release(current_driver())
        require_success(home, benchgrid_run)
    return str(path)


@task(trigger_rule="all_done")
def notify() -> None:
    """Send the run's outcome or its failure to the study's notifiers."""
    from bench._runs.outcome import outcome_of
    from benchgrid_airflow._notifying import RunNotice, notify_all

    with running_stage() as home:
        state, failure = run_of_driver(home, current_driver()), earlier_failure()
        has_answer = state and state.state == "finished" and home.report(state.study, state.run_id).exists()
        outcome = outcome_of(home, state.run_id) if state and has_answer else None
        if state and not outcome:
            failure = failure or state.message or "A task ended without a message. Its log may say why."
        # Without either, a task before the study's was skipped or has failed.
        if outcome or failure:
            notify_all(RunNotice.of(outcome, failure))
