"""Drives a run through its stages in this process, without Airflow."""

from __future__ import annotations

import math
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from bench._errors import IncompleteRunError
from bench._home import Home
from bench._runs.driving import closing, finishing, reconciling
from bench._runs.planning import planner
from bench._runs.request import Request, driver_folder
from bench._runs.stages import Stage, stage_graph
from bench._runs.state import Run, RunState
from bench._wording import Say


class DirectRun(NamedTuple):
    """A run whose report is written."""

    run_id: str
    report: Path
    # The verdict stands whatever became of `publish`, so the caller shows it before it raises this.
    publish_error: Exception | None = None


def run_directly(
    home: Home, request: Request, say: Say, on_progress: Callable[[RunState], None]
) -> DirectRun:
    """Take a run through its stages, up to its report. Nobody is notified, since notifiers are Airflow's."""
    return _DirectDriver(home, request, say, on_progress).run()


class _DirectDriver:
    """Calls the stages in their order, and holds the run's lease from planning to the end."""

    def __init__(
        self, home: Home, request: Request, say: Say, on_progress: Callable[[RunState], None]
    ) -> None:
        self._home, self._request, self._say, self._on_progress = home, request, say, on_progress
        self._cleanup = ExitStack()
        self._publish_error: Exception | None = None

    def run(self) -> DirectRun:
        # The other stages need no call of their own. Planning fetches, waiting submits and cancels, and
        # the first stage that needs the analysis does both its parts in one pass.
        actions: dict[Stage, Callable[[], object]] = {
            Stage.CHOOSE_DATASETS: lambda: planner.check(self._home, self._request),
            Stage.PLAN: self._plan,
            Stage.WAIT: self._wait,
            Stage.LOAD: lambda: finishing.load(self._home, self._run_id),
            Stage.PUBLISH: self._publish,
            Stage.REPORT: self._write_report,
        }
        with self._cleanup:
            for stage in stage_graph(publishes=True, notifies=False):
                if stage in actions:
                    actions[stage]()
        return DirectRun(self._run_id, self._report, self._publish_error)

    def _plan(self) -> None:
        self._run_id = _plan(self._home, self._request, self._say)
        self._cleanup.enter_context(Run(self._home, self._run_id).lease.held_by(self._request.driver))

    def _wait(self) -> None:
        """Reconcile until the run ends. On an error, stop its tasks and keep what they finished."""
        try:
            reconciling.advance(self._home, self._run_id, math.inf, self._on_progress)
        except BaseException:
            # The first error is the one to show; a full disk would make this fail too.
            with suppress(Exception):
                closing.release(self._home, self._run_id)
                finishing.load(self._home, self._run_id)
            raise

    def _publish(self) -> None:
        """Publish the run's choice if its study has `publish`, and keep any error for the caller."""
        if not Run(self._home, self._run_id).read().publishes:
            return
        from bench._publishing.stage import publish_choice

        finishing.analyse(self._home, self._run_id)
        try:
            publish_choice(self._home, self._request.study, self._run_id, self._say)
        except Exception as error:
            self._publish_error = error

    def _write_report(self) -> None:
        self._report = finishing.report(self._home, self._run_id)


def submit_and_detach(home: Home, request: Request, say: Say) -> RunState:
    """Plan a run and submit its jobs, and leave it without a driver."""
    planner.check(home, request)
    run_id = _plan(home, request, say)
    closing.detach(home, run_id)
    state = reconciling.advance(home, run_id, 0, lambda state: None)
    if state.unreachable_since:
        raise IncompleteRunError(
            f"The jobs may not have been submitted: {state.message}\nRun the command again."
        )
    return state


def _plan(home: Home, request: Request, say: Say) -> str:
    try:
        return planner.plan(home, request, say)
    finally:
        shutil.rmtree(driver_folder(home, request.driver), ignore_errors=True)
