"""The listener in Airflow's scheduler: it starts the watchdog, and notes on a DAG run why it failed."""

from __future__ import annotations

import os
import subprocess
import sys
import textwrap
from importlib import import_module
from typing import Any

from airflow.listeners import hookimpl

from benchgrid_airflow._environment import PRELOAD_VARIABLE
from benchgrid_airflow._executors import mark_as_scheduler
from benchgrid_airflow._internals import SERVER_CONTEXT

# Tells our notes from a user's, which are left alone. A note has nothing but its text to tell by.
_NOTE_START = "benchgrid: "
_MAX_NOTE_LENGTH = 1000
_USED_BY_TASKS = (
    "bench._runs.planning.planner",
    "bench._runs.driving.finishing",
    "bench._analysis_stages",
    "bench._report.build",
    "sklearn.base",
    "numba",
)


class SchedulerListener:
    """Airflow calls these hooks when a component starts, and when a DAG run changes its state."""

    def __init__(self) -> None:
        self._watchdog: subprocess.Popen[bytes] | None = None

    @hookimpl
    def on_starting(self, component: Any) -> None:
        """In a scheduler, start the watchdog."""
        # The component does not know yet what kind of job it is.
        if sys.argv[1:2] == ["scheduler"] and self._watchdog is None:
            mark_as_scheduler()
            command = [sys.executable, "-P", "-m", "benchgrid_airflow._watchdog", str(os.getpid())]
            self._watchdog = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, env=os.environ | SERVER_CONTEXT
            )
            if PRELOAD_VARIABLE in os.environ:
                _preload()

    @hookimpl
    def on_dag_run_running(self, dag_run: Any, msg: str) -> None:
        _drop_failure_note(dag_run)

    @hookimpl
    def on_dag_run_success(self, dag_run: Any, msg: str) -> None:
        _drop_failure_note(dag_run)

    @hookimpl
    def on_dag_run_failed(self, dag_run: Any, msg: str) -> None:
        """Put the recorded failure in the DAG run's note, unless a user has written one."""
        from bench._home import Home
        from benchgrid_airflow._failures import FailureLog

        failure = FailureLog(Home.locate(), dag_run.dag_id).of_run(dag_run.run_id)
        if failure is not None and (not dag_run.note or dag_run.note.startswith(_NOTE_START)):
            dag_run.note = failure_note(failure.message)


def _preload() -> None:
    """Import the tasks' libraries in the scheduler.

    Tasks are forked from the scheduler, and each would otherwise spend seconds on these imports.
    """
    for module in _USED_BY_TASKS:
        import_module(module)


def failure_note(message: str) -> str:
    """Format a message as a note. Notes are Markdown, of which the run's header shows the first line."""
    first, _, rest = message.partition("\n")
    code = first.replace("`", "'")[: _MAX_NOTE_LENGTH - len(_NOTE_START) - 2]
    return f"{_NOTE_START}`{code}`\n\n{textwrap.indent(rest, '    ')}".rstrip()[:_MAX_NOTE_LENGTH]


def _drop_failure_note(dag_run: Any) -> None:
    if (dag_run.note or "").startswith(_NOTE_START):
        dag_run.note = ""
