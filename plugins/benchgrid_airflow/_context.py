"""What a task needs from its surroundings: the request, and a way to be heard."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from airflow.sdk import get_current_context
from airflow.sdk.exceptions import AirflowFailException

from bench._errors import BenchgridError, InputError, explained_os_errors, unknown_name
from bench._home import Home
from bench._runs.request import Request, airflow_driver
from bench._settings import validate
from benchgrid_airflow._environment import REQUEST_VARIABLE
from benchgrid_airflow._mailbox import Mailbox

# Holds the study's path. As a task's argument it would be rendered as a template.
STUDY_MACRO = "benchgrid_study"

_log = logging.getLogger("airflow.task")


def command_request() -> Request | None:
    """The request of the `benchgrid run` that started this process, if one did."""
    mailbox = _mailbox()
    return Request.model_validate_json(mailbox.request.read_bytes()) if mailbox else None


def current_driver() -> str:
    command, dag_run = command_request(), get_current_context()["dag_run"]
    return command.driver if command else airflow_driver(dag_run.dag_id, dag_run.run_id)


def current_request() -> Request:
    """The form only chooses among names. The study is the one that the DAG was made from."""
    command, context = command_request(), get_current_context()
    if command:
        return command
    fields = context["dag"].params.keys()
    for name in context["dag_run"].conf or {}:
        if name not in fields:
            raise InputError(unknown_name("parameter", name, fields))
    chosen = {name: value for name, value in context["params"].items() if value is not None}
    study = context["dag"].user_defined_macros[STUDY_MACRO]  # type: ignore[index]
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
    try:
        with explained_os_errors():
            yield Home.open()
    except BenchgridError as error:
        _log.error("%s", error)
        mailbox = _mailbox()
        if mailbox and not mailbox.error.exists():
            with suppress(OSError):
                mailbox.error.write_text(json.dumps([str(error), error.exit_code]))
        raise AirflowFailException(str(error)) from None


def _mailbox() -> Mailbox | None:
    return Mailbox(Path(os.environ[REQUEST_VARIABLE]).parent) if REQUEST_VARIABLE in os.environ else None
