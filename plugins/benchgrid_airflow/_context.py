"""What a task needs from its surroundings: the request, and where its messages and errors go."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from airflow.sdk import get_current_context
from airflow.sdk.exceptions import AirflowFailException

from bench._errors import BenchgridError, InputError, RegressionError, explained_os_errors, unknown_name
from bench._home import Home
from bench._runs.request import Request, airflow_driver
from bench._secrets import masked
from bench._settings import validate
from benchgrid_airflow._environment import REQUEST_VARIABLE
from benchgrid_airflow._failures import FailureLog, TaskFailure
from benchgrid_airflow._ipc import IpcFolder
from benchgrid_airflow._study_summaries import StudySummary, dag_id_of


class TaskScope(NamedTuple):
    """The study that a task works for, and its group if it is in a user's DAG."""

    study: StudySummary
    group_id: str | None


# By DAG and task, filled as the DAG file is parsed. A task's arguments would be rendered as templates.
TASK_SCOPES: dict[tuple[str, str], TaskScope] = {}

_log = logging.getLogger("airflow.task")


def command_request() -> Request | None:
    """Return the request of the `benchgrid run` that started this process, if one did."""
    ipc = _ipc_folder()
    return ipc.read_request() if ipc else None


def current_scope() -> TaskScope:
    ti = get_current_context()["ti"]
    return TASK_SCOPES[ti.dag_id, ti.task_id]


def current_driver() -> str:
    """Return the id of the command that started this DAG run, or else that of the DAG run."""
    if command := command_request():
        return command.driver
    dag_run = get_current_context()["dag_run"]
    return airflow_driver(dag_run.dag_id, dag_run.run_id, current_scope().group_id)


def current_request() -> Request:
    """Return the command's request, or else build one from the trigger form.

    The form only chooses among names. The study is the one that the DAG was made from.
    """
    command, context = command_request(), get_current_context()
    if command:
        return command
    study, group_id = current_scope()
    if study.error:
        raise InputError(study.error)
    if group_id is not None:
        # The DAG's form is the user's own.
        return Request(study=study.path, driver=current_driver())
    fields = context["dag"].params.keys()
    for name in context["dag_run"].conf or {}:
        if name not in fields:
            raise InputError(unknown_name("parameter", name, fields))
    chosen = {name: value for name, value in context["params"].items() if value is not None}
    return validate(Request, chosen | {"study": study.path, "driver": current_driver()}, "trigger form")


def say(line: str) -> None:
    """Log a line, and hand it to the command if there is one."""
    _log.info("%s", line)
    ipc = _ipc_folder()
    if ipc:
        with ipc.messages.open("a") as messages:
            messages.write(f"{line}\n")


@contextmanager
def running_stage() -> Iterator[Home]:
    """Open the home for a task, and record its failure for the command or the pages.

    benchgrid's own errors fail the task at once: they have been retried where that could help.
    """
    ipc = _ipc_folder()
    try:
        with explained_os_errors():
            home = Home.open()
            if not ipc:
                _forget_earlier_failure()
            yield home
    except BenchgridError as error:
        _log.error("%s", error)
        if ipc:
            ipc.post_error(error)
        else:
            _record_failure(str(error), is_alarm=isinstance(error, RegressionError))
        raise AirflowFailException(str(error)) from None
    except Exception as error:
        if not ipc:
            _record_failure(masked(f"{type(error).__name__}: {error}"))
        raise


def earlier_failure() -> str | None:
    """Return why a task of this study failed in this DAG run. An alarm is no failure."""
    if ipc := _ipc_folder():
        error = ipc.read_error()
        return None if error is None or isinstance(error, RegressionError) else str(error)
    failures = FailureLog(Home.locate(), dag_id_of(current_scope().study.name))
    failure = failures.of_run(get_current_context()["dag_run"].run_id)
    return None if failure is None or failure.is_alarm else failure.message


def _forget_earlier_failure() -> None:
    """Drop this DAG run's recorded failure if its task, or one that leads to it, is tried again."""
    context = get_current_context()
    dag_run, task = context["dag_run"], context["task"]
    for failures in _failure_logs():
        earlier = failures.of_run(dag_run.run_id)
        if earlier and earlier.task_id in {task.task_id, *task.get_flat_relative_ids(upstream=False)}:
            failures.forget(dag_run.run_id)


def _failure_logs() -> list[FailureLog]:
    """Return the DAG's log, for the run's note, and the study's, for its page. They may be one."""
    names = {get_current_context()["ti"].dag_id, dag_id_of(current_scope().study.name)}
    return [FailureLog(Home.locate(), name) for name in names]


def _record_failure(message: str, *, is_alarm: bool = False) -> None:
    """Record why this task failed, unless the disk refuses."""
    ti = get_current_context()["ti"]
    failure = TaskFailure(
        study=current_scope().study.name,
        dag_id=ti.dag_id,
        dag_run_id=ti.run_id,
        task_id=ti.task_id,
        message=message,
        is_alarm=is_alarm,
        failed_at=time.time(),
    )
    with suppress(OSError):
        for failures in _failure_logs():
            failures.add(failure)


def _ipc_folder() -> IpcFolder | None:
    return IpcFolder(Path(os.environ[REQUEST_VARIABLE]).parent) if REQUEST_VARIABLE in os.environ else None
