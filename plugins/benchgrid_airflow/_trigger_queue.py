"""DAG runs that are to be started. The watchdog starts each as soon as Airflow has parsed its DAG."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from bench._atomic import write_text
from bench._hashing import digest
from bench._home import Home
from benchgrid_airflow._internals import trigger_dag_run

# After so long, its DAG is taken never to come.
_MAX_WAIT_SECONDS = 86400


class Trigger(BaseModel):
    """A DAG run to start, in a user's name."""

    dag_id: str
    dag_run_id: str
    user: str
    conf: dict[str, str] = {}
    # For a new study. Airflow usually pauses a DAG that it sees for the first time.
    unpauses: bool = False


def enqueue(home: Home, trigger: Trigger) -> None:
    name = f"{digest(trigger.dag_id)}-{digest(trigger.dag_run_id)}.json"
    write_text(_folder(home) / name, trigger.model_dump_json())


def is_queued(home: Home, dag_id: str) -> bool:
    return any(_folder(home).glob(f"{digest(dag_id)}-*.json"))


def start_queued(home: Home) -> None:
    """Start the DAG runs whose DAGs exist by now. Several schedulers may do so at once."""
    for path in _folder(home).glob("*.json"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _MAX_WAIT_SECONDS or _start(path):
                path.unlink()


def _start(path: Path) -> bool:
    """Start the DAG run in this file, and return whether the file is done with."""
    try:
        trigger = Trigger.model_validate_json(path.read_bytes())
    except ValueError:
        return True
    return trigger_dag_run(**dict(trigger))


def _folder(home: Home) -> Path:
    return home.scratch / "dag-triggers"
