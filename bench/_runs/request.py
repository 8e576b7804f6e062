"""What one run is asked to do, and who drives it."""

from __future__ import annotations

import os
import secrets
from pathlib import Path

import psutil
from pydantic import BaseModel, ConfigDict, PositiveInt

from bench._hashing import digest
from bench._home import Home
from bench._host import host_id
from bench._settings import validate
from bench._study.loading import find_study

_PROCESS = "process"
_AIRFLOW = "airflow"


class Request(BaseModel):
    """A study's file with the options of one run."""

    model_config = ConfigDict(frozen=True)

    study: Path
    # The command or the Airflow run that takes the run through its stages.
    driver: str
    # None leaves it to the study.
    cluster: str | None = None
    workers: PositiveInt | None = None
    fresh: bool = False
    retry_failed: bool = False
    skip_unavailable: bool = False
    # Empty means all.
    datasets: tuple[str, ...] = ()
    learners: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()
    iterations: PositiveInt | None = None

    @property
    def is_narrowed(self) -> bool:
        return bool(self.datasets or self.learners or self.variants or self.iterations)


def process_driver() -> str:
    """Make a driver id for this process: its pid, a random token, its start time and its host."""
    return f"{_PROCESS}:{os.getpid()}:{secrets.token_hex(4)}:{_start_of(os.getpid())}:{host_id()}"


def new_request(home: Home, study: str | os.PathLike[str], **options: object) -> Request:
    """Validate the options of a run that this process drives."""
    return validate(
        Request, {"study": find_study(home, study), "driver": process_driver(), **options}, "options"
    )


def airflow_driver(dag_id: str, dag_run_id: str, group_id: str | None = None) -> str:
    """Return a DAG run's driver id. A user's DAG may run several studies, each in a group of tasks."""
    scope = f"{dag_id}/{group_id}" if group_id else dag_id
    return f"{_AIRFLOW}:{scope}:{dag_run_id}"


def dag_run_of(driver: str | None) -> tuple[str, str] | None:
    """Return the ids of the DAG and of its run, if the driver is a DAG run."""
    if driver is None or not driver.startswith(f"{_AIRFLOW}:"):
        return None
    _, dag_id, dag_run_id = driver.split(":", 2)
    return dag_id.partition("/")[0], dag_run_id


def process_of(driver: str | None) -> int | None:
    """Return the pid, if the driver is a command."""
    return int(driver.split(":")[1]) if driver and driver.startswith(f"{_PROCESS}:") else None


def is_on_this_host(driver: str) -> bool:
    """Whether the driver is a process whose pid has a meaning here."""
    return process_of(driver) is not None and driver.endswith(f":{host_id()}")


def is_running_here(driver: str) -> bool:
    """Whether the driver is a live process on this host."""
    pid = process_of(driver)
    return pid is not None and is_on_this_host(driver) and driver.split(":")[3] == _start_of(pid)


def driver_folder(home: Home, driver: str) -> Path:
    """Return the folder for what the stages hand on before the run has a folder of its own."""
    return home.scratch / "drivers" / digest(driver)


def _start_of(pid: int) -> str | None:
    """Return a live process's start time, which tells it from a later one with its id.

    It is counted from boot, as the clock may be set.
    """
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return f"{process.create_time() - psutil.boot_time():.2f}"
    except psutil.Error:
        return None
