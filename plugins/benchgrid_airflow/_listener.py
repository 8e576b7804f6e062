"""The listener in Airflow's scheduler: it starts the watchdog, and writes the notes of DAG runs."""

from __future__ import annotations

import os
import subprocess
import sys
import textwrap
from importlib import import_module
from typing import Any

from airflow.listeners import hookimpl

from bench._runs.stages import Stage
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
        _write_note(dag_run, [])

    @hookimpl
    def on_dag_run_success(self, dag_run: Any, msg: str) -> None:
        _write_note(dag_run, _publications(dag_run))

    @hookimpl
    def on_dag_run_failed(self, dag_run: Any, msg: str) -> None:
        """Put the recorded failure first in the DAG run's note."""
        from bench._home import Home
        from benchgrid_airflow._failures import FailureLog

        failure = FailureLog(Home.locate(), dag_run.dag_id).of_run(dag_run.run_id)
        _write_note(dag_run, [*([failure.message] if failure else []), *_publications(dag_run)])


def _preload() -> None:
    """Import the tasks' libraries in the scheduler.

    Tasks are forked from the scheduler, and each would otherwise spend seconds on these imports.
    """
    for module in _USED_BY_TASKS:
        import_module(module)


def _publications(dag_run: Any) -> list[str]:
    """Say for each study of the DAG run whether it has published, and why."""
    # The scheduler calls this for every DAG, and most have nothing to do with benchgrid.
    if dag_run.dag and Stage.PUBLISH not in {task_id.rpartition(".")[2] for task_id in dag_run.dag.task_ids}:
        return []
    from bench._home import Home
    from bench._runs.request import dag_run_of
    from bench._runs.state import run_states
    from bench._store.history_rows import Publication
    from bench._store.run_tables import read_rows

    home = Home.locate()
    # A DAG run that was cleared may have had several runs of one study. The last one counts.
    runs = {
        state.driver: state.run_id
        for state in run_states(home)
        if dag_run_of(state.driver) == (dag_run.dag_id, dag_run.run_id)
    }
    return [row.reason for run_id in runs.values() for row in read_rows(home, run_id, Publication)]


def note_of(messages: list[str]) -> str:
    """Format messages as a note, in which each gets its share of the room.

    Notes are Markdown, of which the run's header shows the first line. As code, a message stays text.
    """
    room = (_MAX_NOTE_LENGTH - len(_NOTE_START)) // len(messages) - len("\n\n")
    parts = []
    for message in messages:
        first, _, rest = message.partition("\n")
        code = first.replace("`", "'")[: room - len("``")]
        parts.append(f"`{code}`\n\n{textwrap.indent(rest, '    ')}"[:room].rstrip())
    return _NOTE_START + "\n\n".join(parts)


def _write_note(dag_run: Any, messages: list[str]) -> None:
    """Write or drop our note, unless a user has written one."""
    is_ours = (dag_run.note or "").startswith(_NOTE_START)
    if is_ours or (messages and not dag_run.note):
        dag_run.note = note_of(messages) if messages else ""
