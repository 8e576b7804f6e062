"""Snapshots of data behind an Airflow connection, taken as Airflow's own operators and object storage do.

A process that has not imported Airflow leaves this to a helper, as it does for ssh.
"""

from __future__ import annotations

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from bench._errors import InputError
from bench._home import Home
from bench._secrets import register_secret
from bench._sources.errors import TransientError, UnavailableError, cause_of
from bench._sources.folders import copy_files, store_errors
from bench._sources.listing import Listing
from bench._sources.queries import copy_rows
from bench._sources.stop_signals import cancelled_on_stop
from benchgrid_airflow._environment import helper_environment

_REPLY = "reply.json"
# A subclass comes before its base.
_ERRORS = (TransientError, UnavailableError, InputError)


def take_snapshot(home: Home, connection: str, sql: str | None, path: str | None, folder: Path) -> Listing:
    """Copy the query's rows, or else the files at `path`, into `folder`."""
    if "airflow" in sys.modules:
        return _take(connection, sql, path, folder)
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        env=helper_environment(home, needs_database=True),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as helper:
        try:
            with cancelled_on_stop(lambda: _stop(helper)):
                _, errors = helper.communicate(json.dumps([connection, sql, path, str(folder)]))
        finally:
            helper.kill()
    if not (folder / _REPLY).exists():
        raise UnavailableError(f"Airflow failed on connection {connection!r}: {errors[-2000:]}")
    reply = json.loads((folder / _REPLY).read_bytes())
    if "error" in reply:
        raise _ERRORS[reply["error"]](reply["message"])
    return Listing.model_validate(reply)


def _stop(helper: subprocess.Popen[str]) -> None:
    """End the helper, and give it the time to cancel its query."""
    helper.terminate()
    helper.wait()


def _take(name: str, sql: str | None, path: str | None, folder: Path) -> Listing:
    """Take the snapshot in this process, which has imported Airflow."""
    from airflow.sdk import BaseHook
    from airflow.sdk.exceptions import AirflowNotFoundException
    from airflow.sdk.io.fs import get_fs

    try:
        connection: Any = BaseHook.get_connection(name)
    except AirflowNotFoundException:
        raise InputError(
            f"Airflow has no connection {name!r}. Add it there, or give `connection` as a SQLAlchemy URL."
        ) from None
    register_secret(connection.password)
    subject = f"the connection {name!r}"
    if path is None:
        return copy_rows(lambda: _connect(_sql_hook(connection)), str(sql), folder, subject)
    with store_errors(subject):
        return copy_files(get_fs(path.partition("://")[0], name), path, folder)


def _sql_hook(connection: Any) -> Any:
    """Return the hook that Airflow's SQL operators would use."""
    from airflow.providers.common.sql.hooks.sql import DbApiHook
    from airflow.sdk.exceptions import AirflowException

    kind, extras = connection.conn_type, connection.extra_dejson
    if kind == "databricks":
        # The hook that is registered for this type runs jobs. Its SQL operator names this one itself.
        hooks = import_module("airflow.providers.databricks.hooks.databricks_sql")
        return hooks.DatabricksSqlHook(connection.conn_id)
    # BigQuery's hook would take the query for legacy SQL.
    defaults = {"use_legacy_sql": False} if kind == "gcpbigquery" else {}
    try:
        hook = connection.get_hook(hook_params=defaults | extras)
    except AirflowException as error:
        raise InputError(
            f"The connection {connection.conn_id!r} has no hook: {cause_of(error)} Install the Airflow "
            f"provider for the type {kind}."
        ) from None
    if not isinstance(hook, DbApiHook):
        raise InputError(f"The connection {connection.conn_id!r} is of type {kind}, which runs no SQL.")
    if kind == "postgres" and extras.get("sqlalchemy_query"):
        # These are libpq's options too, and may demand TLS, but `get_conn` passes them over.
        hook.connection.extra = json.dumps(extras["sqlalchemy_query"] | extras)
    return hook


def _connect(hook: Any) -> Any:
    """Open a DB-API connection. Only `get_conn` heeds all of a connection's extras; the engine does not."""
    from airflow.providers.common.sql.hooks.sql import DbApiHook

    if type(hook).get_conn is DbApiHook.get_conn and hook.connector is None:
        # Spanner's hook has nothing but an engine.
        return hook.get_sqlalchemy_engine().raw_connection()
    connection = hook.get_conn()
    if hook.supports_autocommit:
        hook.set_autocommit(connection, False)
    return connection


def _reply(name: str, sql: str | None, path: str | None, folder: Path) -> dict[str, Any]:
    try:
        return _take(name, sql, path, folder).model_dump()
    except _ERRORS as error:
        kind = next(index for index, error_type in enumerate(_ERRORS) if isinstance(error, error_type))
        return {"error": kind, "message": str(error)}


def _answer_request() -> None:
    """In the helper process, read the request from standard input, and write the reply into its folder."""
    name, sql, path, folder = json.load(sys.stdin)
    Path(folder, _REPLY).write_text(json.dumps(_reply(name, sql, path, Path(folder))))


if __name__ == "__main__":
    _answer_request()
