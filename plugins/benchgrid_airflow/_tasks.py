"""The DAG's tasks. Each calls one stage, and imports it late, as every task parses the DAG file again."""

from __future__ import annotations

import math
import shutil
from typing import Any

from airflow.sdk import BaseSensorOperator, Context, get_current_context, task

from bench._errors import InputError
from bench._runs.request import driver_folder
from benchgrid_airflow._context import command_request, current_driver, current_request, say, stage

# Airflow's scheduler can fail a task that comes back sooner than about 5 s.
_POKE_INTERVAL_SECONDS = 15
_LONGEST_POKE_INTERVAL_SECONDS = 120
_YEAR_SECONDS = 365 * 86400


@task
def choose_datasets() -> list[int]:
    from bench._runs.planning import fetching, planner

    with stage() as home:
        request = current_request()
        planner.check(home, request)
        return fetching.datasets_to_fetch(request)


@task(map_index_template="{{ dataset }}", max_active_tis_per_dagrun=2)
def fetch(place: int) -> None:
    from bench._runs.planning import fetching

    with stage() as home:
        context: Any = get_current_context()
        context["dataset"] = fetching.fetch(home, current_request(), place, say)


@task
def plan() -> str:
    from bench._runs.planning import planner

    with stage() as home:
        return planner.plan(home, current_request(), say)


@task
def submit(benchgrid_run: str) -> None:
    from bench._runs.driving.reconciling import advance

    with stage() as home:
        advance(home, benchgrid_run, 0, lambda state: print(state.progress_line()))


class WaitForJobs(BaseSensorOperator):
    """Reconciles at each poke, and gives up its worker slot in between."""

    template_fields = ("benchgrid_run",)

    def __init__(self, *, benchgrid_run: Any, **options: Any) -> None:
        super().__init__(
            mode="reschedule", poke_interval=_POKE_INTERVAL_SECONDS, timeout=_YEAR_SECONDS, **options
        )
        self.benchgrid_run = benchgrid_run

    def poke(self, context: Context) -> bool:
        from bench._runs.driving.reconciling import advance

        # Under a command there is no scheduler to give the slot to, and it would poke without a pause.
        seconds = math.inf if command_request() else 0
        with stage() as home:
            state = advance(
                home, self.benchgrid_run, seconds, lambda state: self.log.info("%s", state.progress_line())
            )
        self.poke_interval = min(
            max(_POKE_INTERVAL_SECONDS, (state.eta_seconds or 0) / 10), _LONGEST_POKE_INTERVAL_SECONDS
        )
        return state.state != "running"


@task
def cancel_leftovers() -> None:
    from bench._runs.driving import closing, finishing
    from bench._runs.state import run_of_driver

    with stage() as home:
        state = run_of_driver(home, current_driver())
        if state is not None and closing.release(home, state.run_id).state != "finished":
            finishing.load(home, state.run_id)
        if not command_request():
            shutil.rmtree(driver_folder(home, current_driver()), ignore_errors=True)


@task
def load(benchgrid_run: str) -> None:
    from bench._runs.driving import finishing

    context = get_current_context()
    with stage() as home:
        loaded = finishing.load(home, benchgrid_run)
    for asset in context["outlets"]:
        context["outlet_events"][asset].extra = {**loaded, "database": str(home.database)}


@task
def statistics(benchgrid_run: str) -> None:
    from bench._analysis import stages

    with stage() as home:
        stages.statistics(home, benchgrid_run)


@task
def time_analysis(benchgrid_run: str) -> None:
    from bench._analysis import stages

    with stage() as home:
        stages.time_analysis(home, benchgrid_run)


@task
def report(benchgrid_run: str) -> str:
    from bench._report.answer import summary
    from bench._runs.driving import finishing

    with stage() as home:
        path = finishing.report(home, benchgrid_run)
        print(*summary(home, benchgrid_run), path, sep="\n")
        finishing.require_success(home, benchgrid_run)
    return str(path)


def show_error(error: str) -> None:
    """The error stays out of the task's arguments, which Airflow would render as a template."""

    @task(task_id="show_error")
    def fail() -> None:
        with stage():
            raise InputError(error)

    fail()
