"""Snapshots of data behind an Airflow connection, taken with Airflow's own hooks and object storage.

A process that has not imported Airflow leaves this to a helper, as it does for ssh.
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from bench._datasets.errors import UnavailableError
from bench._datasets.sources.snapshots import copy_files, copy_rows, explained
from bench._errors import InputError
from bench._home import Home
from bench._secrets import remember
from benchgrid_airflow._environment import helper_environment

_PROBLEM = "problem.json"


def take_snapshot(home: Home, connection: str, sql: str | None, path: str | None, folder: Path) -> None:
    """Of the query's rows, or else of the files at `path`."""
    if "airflow" in sys.modules:
        _take(connection, sql, path, folder)
        return
    helper = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=json.dumps([connection, sql, path, str(folder)]),
        env=helper_environment(home, needs_database=True),
        capture_output=True,
        text=True,
    )
    if (folder / _PROBLEM).exists():
        is_unavailable, problem = json.loads((folder / _PROBLEM).read_bytes())
        raise (UnavailableError if is_unavailable else InputError)(problem)
    if helper.returncode:
        raise UnavailableError(f"Airflow failed on connection {connection!r}: {helper.stderr[-2000:]}")


def _take(name: str, sql: str | None, path: str | None, folder: Path) -> None:
    from airflow.sdk import BaseHook
    from airflow.sdk.exceptions import AirflowNotFoundException
    from airflow.sdk.io.fs import get_fs

    try:
        connection: Any = BaseHook.get_connection(name)
    except AirflowNotFoundException:
        raise InputError(
            f"Airflow has no connection {name!r}. Add it there, or give `connection` as a SQLAlchemy URL."
        ) from None
    remember(connection.password)
    with explained(f"the connection {name!r}"):
        if path is not None:
            copy_files(get_fs(path.partition("://")[0], name), path, folder)
        elif hasattr(hook := connection.get_hook(), "get_sqlalchemy_engine"):
            copy_rows(hook.get_sqlalchemy_engine(), str(sql), folder)
        else:
            raise InputError(f"The connection {name!r} is of type {connection.conn_type}, which runs no SQL.")


if __name__ == "__main__":
    *asked, given_folder = json.load(sys.stdin)
    try:
        _take(asked[0], asked[1], asked[2], Path(given_folder))
    except (InputError, UnavailableError) as error:
        Path(given_folder, _PROBLEM).write_text(json.dumps([isinstance(error, UnavailableError), str(error)]))
