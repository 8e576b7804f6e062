"""Run the DAG of the study that `benchgrid run` was given, in this process and without a scheduler."""

from __future__ import annotations

import gc
import os
import runpy
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from bench._errors import BenchgridError, explained_os_errors
from bench._home import Home
from benchgrid_airflow._environment import dags_folder, database_file, ensure_database
from benchgrid_airflow._internals import mask_secrets_in_logs, serve_only_the_newest_task_api
from benchgrid_airflow._ipc import IpcFolder

# Start-up makes over a million objects that stay, and at the usual threshold the collector would spend a
# quarter of a short run on looking through them.
_ALLOCATIONS_PER_COLLECTION = 500_000


def _prepare(ipc: IpcFolder) -> None:
    """Check the study, and give the run its own copy of Airflow's database.

    Mistakes in the study are found first, so that nobody waits for Airflow to hear of them.
    """
    from bench._runs.planning import planner

    home = Home.open()
    planner.check(home, ipc.read_request())
    ensure_database(home)
    _copy_database(database_file(home), ipc.database)


def _copy_database(source: Path, target: Path) -> None:
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
        original.backup(copy)


def _run_dag() -> bool:
    """Run the DAG with `DAG.test`, and return whether it succeeded."""
    from airflow.sdk import DAG

    serve_only_the_newest_task_api()
    mask_secrets_in_logs()
    defined = runpy.run_path(os.fspath(dags_folder() / "studies.py"))
    [dag] = [value for value in defined.values() if isinstance(value, DAG)]
    return bool(dag.test().state == "success")


def main(ipc: IpcFolder) -> bool:
    """Run the command's DAG, and hand any error of ours back to the command."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    try:
        with explained_os_errors():
            _prepare(ipc)
            return _run_dag()
    except BenchgridError as error:
        ipc.post_error(error)
        return False


if __name__ == "__main__":
    succeeded = main(IpcFolder(Path(sys.argv[1])))
    sys.stdout.flush()
    # Everything is stored by now, and taking all those objects apart would take another second.
    os._exit(0 if succeeded else 1)
