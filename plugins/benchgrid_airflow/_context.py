"""What a task needs from its surroundings: the request, and a way to be heard."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from airflow.sdk import get_current_context
from airflow.sdk.exceptions import AirflowFailException

from bench._errors import BenchgridError, InputError, RegressionError, explained_os_errors, unknown_name
from bench._home import Home
from bench._runs.request import Request, airflow_driver
from bench._settings import validate
from benchgrid_airflow._environment import REQUEST_VARIABLE
from benchgrid_airflow._failures import FailureLog, TaskFailure
from benchgrid_airflow._mailbox import Mailbox

# These hold the study's path and its file's error. A task's arguments would be rendered as templates.
STUDY_MACRO = "benchgrid_study"
ERROR_MACRO = "benchgrid_error"

_log = logging.getLogger("airflow.task")


def command_request() -> Request | None:
    """The request of the `benchgrid run` that started this process, if one did."""
    mailbox = _mailbox()
    return mailbox.read_request() if mailbox else None


def current_driver() -> str:
    command, dag_run = command_request(), get_current_context()["dag_run"]
    return command.driver if command else airflow_driver(dag_run.dag_id, dag_run.run_id)


def current_request() -> Request:
    """The form only chooses among names. The study is the one that the DAG was made from."""
    command, context = command_request(), get_current_context()
    if command:
        return command
    macros: Any = context["dag"].user_defined_macros
    if macros[ERROR_MACRO]:
        raise InputError(macros[ERROR_MACRO])
    fields = context["dag"].params.keys()
    for name in context["dag_run"].conf or {}:
        if name not in fields:
            raise InputError(unknown_name("parameter", name, fields))
    chosen = {name: value for name, value in context["params"].items() if value is not None}
    study = macros[STUDY_MACRO]
    return validate(Request, chosen | {"study": study, "driver": current_driver()}, "trigger form")


def say(line: str) -> None:
    _log.info("%s", line)
    mailbox = _mailbox()
    if mailbox:
        with mailbox.messages.open("a") as messages:
            messages.write(f"{line}\n")


@contextmanager
def stage() -> Iterator[Home]:
    """benchgrid's own errors fail the task at once: they have been retried where that could help."""
    mailbox = _mailbox()
    try:
        with explained_os_errors():
            home = Home.open()
            if not mailbox:
                _forget_earlier_failure()
            yield home
    except BenchgridError as error:
        _log.error("%s", error)
        if mailbox:
            mailbox.post_error(error)
        else:
            _record_failure(str(error), is_regression=isinstance(error, RegressionError))
        raise AirflowFailException(str(error)) from None
    except Exception as error:
        if not mailbox:
            _record_failure(f"{type(error).__name__}: {error}")
        raise


def _forget_earlier_failure() -> None:
    """It no longer holds once its task, or one that leads to it, is tried again."""
    context = get_current_context()
    dag_run, task = context["dag_run"], context["task"]
    failures = FailureLog(Home.locate(), dag_run.dag_id)
    earlier = failures.of_run(dag_run.run_id)
    if earlier and earlier.task_id in {task.task_id, *task.get_flat_relative_ids(upstream=False)}:
        failures.forget(dag_run.run_id)


def _record_failure(message: str, *, is_regression: bool = False) -> None:
    ti = get_current_context()["ti"]
    failure = TaskFailure(
        dag_run_id=ti.run_id,
        task_id=ti.task_id,
        message=message,
        is_regression=is_regression,
        failed_at=time.time(),
    )
    with suppress(OSError):
        FailureLog(Home.locate(), ti.dag_id).add(failure)


def _mailbox() -> Mailbox | None:
    return Mailbox(Path(os.environ[REQUEST_VARIABLE]).parent) if REQUEST_VARIABLE in os.environ else None
