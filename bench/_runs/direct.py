"""The stages one after another in this process, without Airflow."""

from __future__ import annotations

import math
import os
import shutil
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path

from bench._cluster.backend import ClusterError
from bench._errors import IncompleteRunError, InputError, unknown_name
from bench._home import Home
from bench._report.answer import Finding
from bench._runs.driving import closing, finishing, reconciling
from bench._runs.planning import planner
from bench._runs.planning.name_collisions import runs_of_file
from bench._runs.request import Request, driver_folder, process_driver
from bench._runs.state import Run, RunState
from bench._store.database import refresh_database
from bench._store.run_tables import runs_by_study
from bench._study.loading import find_study, load_study
from bench._wording import Say


def run_directly(
    home: Home, request: Request, say: Say, on_progress: Callable[[RunState], None]
) -> tuple[str, Path]:
    """The run's id and its report. Nobody is notified, since notifiers are Airflow's."""
    run_id = _prepare(home, request, say)
    with Run(home, run_id).lease.held_by(request.driver):
        try:
            reconciling.advance(home, run_id, math.inf, on_progress)
        except BaseException:
            # The first error is the one to show; a full disk would make this fail too.
            with suppress(Exception):
                closing.release(home, run_id)
                finishing.load(home, run_id)
            raise
        finishing.load(home, run_id)
        return run_id, finishing.report(home, run_id)


def submit_and_detach(home: Home, request: Request, say: Say) -> RunState:
    run_id = _prepare(home, request, say)
    closing.detach(home, run_id)
    state = reconciling.advance(home, run_id, 0, lambda state: None)
    if state.unreachable_since:
        raise IncompleteRunError(
            f"The jobs may not have been submitted: {state.message}\nRun the command again."
        )
    return state


def _prepare(home: Home, request: Request, say: Say) -> str:
    planner.check(home, request)
    try:
        return planner.plan(home, request, say)
    finally:
        shutil.rmtree(driver_folder(home, request.driver), ignore_errors=True)


def stored_study(home: Home, reference: str | os.PathLike[str]) -> tuple[str, list[str]]:
    """A study's name and its runs, oldest first. Its file is not needed if the name is given."""
    runs = runs_by_study(home)
    name = str(reference)
    if name in runs:
        return name, runs[name]
    try:
        file = load_study(find_study(home, reference))
    except InputError:
        if Path(reference).suffix in (".yaml", ".yml") or not runs:
            raise
        raise InputError(unknown_name("study", name, runs)) from None
    name = file.study.name
    if name not in runs:
        raise InputError(f"Study {name} has not been run yet. Start it with `benchgrid run {reference}`.")
    return name, runs_of_file(home, file, runs[name])


def report_again(
    home: Home, reference: str | os.PathLike[str], run_id: str | None, metric: str | None = None
) -> tuple[Path, list[Finding]]:
    name, runs = stored_study(home, reference)
    if run_id is not None and run_id not in runs:
        raise InputError(f"Study {name}: {unknown_name('run', run_id, runs)}")
    run_id = run_id or runs[-1]
    if Run(home, run_id).was_planned_here:
        # The report then says that the study is incomplete.
        with suppress(ClusterError):
            reconciling.refresh(home, run_id)
    refresh_database(home)
    run = Run(home, run_id)
    # The lease keeps `prune` away. A running run is safe without, and stays free to be attached to.
    is_safe = run.lease.is_held or (run.was_planned_here and run.read().state == "running")
    with nullcontext() if is_safe else run.lease.held_by(process_driver()):
        return finishing.conclude(home, run_id, metric)
