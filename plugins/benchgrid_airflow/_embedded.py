"""The embedded Airflow: one DAG run for `benchgrid run`, and its services for `benchgrid up`."""

from __future__ import annotations

import json
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from bench._atomic import write_text
from bench._errors import BenchgridError, IncompleteRunError, InputError
from bench._hashing import digest
from bench._home import Home
from bench._runs.request import Request, driver_folder
from bench._runs.state import Run, RunState, run_of_driver
from bench._wording import Say
from benchgrid_airflow._environment import (
    AIRFLOW,
    PRELOAD_VARIABLE,
    REQUEST_VARIABLE,
    USER,
    airflow_environment,
    ensure_database,
    password_file,
)
from benchgrid_airflow._ipc import IpcFolder
from benchgrid_airflow._processes import children

_SERVICES = {
    "api-server": ["api-server"],
    # Its log server would listen on every interface.
    "scheduler": ["scheduler", "--skip-serve-logs"],
    "dag-processor": ["dag-processor"],
    # For deferred tasks in the user's own DAGs. Without one, Airflow's home page shows a fault.
    "triggerer": ["triggerer", "--skip-serve-logs"],
}
_START_SECONDS = 300
# A service that stops again so soon after a restart will go on doing so.
_MIN_LIFE_SECONDS = 60
_COMMAND_LOGS_KEPT = 20


class EmbeddedAirflow:
    """The Airflow in the home, which commands reach through an entry point."""

    def __init__(self, home: Home) -> None:
        self._home = home

    def run(self, request: Request, say: Say, on_progress: Callable[[RunState], None]) -> tuple[str, Path]:
        """Run the study's DAG once, and return the run's id and its report."""
        home = self._home
        ipc = IpcFolder(driver_folder(home, request.driver))
        log = _new_command_log(home, request.driver)
        try:
            ipc.folder.mkdir(mode=0o700, parents=True)
            write_text(ipc.request, request.model_dump_json())
            ipc.messages.touch()
            self._run_dag(request, ipc, log, say, on_progress)
            error = ipc.read_error()
        finally:
            shutil.rmtree(ipc.folder, ignore_errors=True)
            state = run_of_driver(home, request.driver)
            if state is not None and state.state == "running":
                from bench._runs.driving.closing import release
                from bench._runs.driving.finishing import load

                release(home, state.run_id)
                load(home, state.run_id)
        if state is not None and state.state != "cancelled":
            report = home.report(state.study, state.run_id)
            # With a report the command goes on to show it, and then finds the error by itself.
            if report.exists() and not _has_failed_to_publish(home, state):
                return state.run_id, report
        raise error or IncompleteRunError(f"The DAG failed. Airflow's log is {log}")

    def _run_dag(
        self, request: Request, ipc: IpcFolder, log: Path, say: Say, on_progress: Callable[[RunState], None]
    ) -> None:
        """Run the DAG in a child process, and relay its messages and progress until it ends."""
        environment = airflow_environment(self._home, database=ipc.database) | {
            REQUEST_VARIABLE: str(ipc.request)
        }
        run = None
        # Airflow would take SIGTERM for the end of one task and go on. Any stage may be cut off safely.
        with children(signal.SIGKILL) as processes, ipc.messages.open() as messages:
            command = [sys.executable, "-P", "-m", "benchgrid_airflow._run_once", str(ipc.folder)]
            dag = processes.start(command, environment, log)
            while True:
                has_ended = dag.poll() is not None
                lines = messages.read().splitlines()
                for line in lines:
                    say(line)
                # Planning ends with a message.
                if run is None and lines and (state := run_of_driver(self._home, request.driver)):
                    run = Run(self._home, state.run_id)
                if run is not None:
                    on_progress(run.read())
                if has_ended:
                    return
                with suppress(subprocess.TimeoutExpired):
                    dag.wait(0.25)

    def serve(self, port: int, say: Say) -> None:
        """Run the scheduler and the web UI until interrupted."""
        try:
            with self._home.lock("up").acquire(timeout=0), suppress(KeyboardInterrupt):
                _require_free(port)
                self._serve(port, say)
        except Timeout:
            raise InputError(f"`benchgrid up` is running already for {self._home.root}.") from None

    def _serve(self, port: int, say: Say) -> None:
        """Start the services, say when they are ready, and restart one that stops after that."""
        home, url = self._home, f"http://127.0.0.1:{port}"
        say("Starting Airflow ...")
        home.studies.mkdir(exist_ok=True)
        ensure_database(home)
        environment = _service_environment(home, port, url)
        logs = {name: home.airflow / "logs" / f"{name}.log" for name in _SERVICES}
        with children(signal.SIGTERM) as processes:

            def start(name: str) -> subprocess.Popen[bytes]:
                return processes.start([*AIRFLOW, *_SERVICES[name]], environment, logs[name])

            services = {name: start(name) for name in _SERVICES}
            may_restart_at: dict[str, float] = {}
            deadline = time.monotonic() + _START_SECONDS
            is_ready = False
            while True:
                for name, service in services.items():
                    if service.poll() is None:
                        continue
                    if not is_ready or time.monotonic() < may_restart_at.get(name, 0):
                        raise BenchgridError(f"Airflow's {name} has stopped. Its log is {logs[name]}")
                    # On SQLite, deleting a DAG in the middle of its run can crash the scheduler.
                    old_log = logs[name].replace(logs[name].with_suffix(".stopped.log"))
                    say(f"Airflow's {name} has stopped, and is started again. Its log was {old_log}")
                    services[name] = start(name)
                    may_restart_at[name] = time.monotonic() + _MIN_LIFE_SECONDS
                if not is_ready and _is_healthy(url):
                    is_ready = True
                    password = json.loads(password_file(home).read_text())[USER]
                    say(f"Airflow is ready at {url}\nuser: {USER}\npassword: {password}")
                    say(f"Studies in {home.studies} appear as DAGs. Ctrl-C stops Airflow.")
                if not is_ready and time.monotonic() > deadline:
                    raise BenchgridError(f"Airflow did not start. Its logs are in {home.airflow / 'logs'}")
                processes.reap_adopted()
                time.sleep(1)


def _new_command_log(home: Home, driver: str) -> Path:
    """Return the path for a command's Airflow log, and delete the oldest such logs."""
    folder = home.airflow / "logs" / "commands"
    for old in sorted(folder.glob("????????T??????-??????.log"))[:-_COMMAND_LOGS_KEPT]:
        old.unlink(missing_ok=True)
    return folder / f"{time.strftime('%Y%m%dT%H%M%S')}-{digest(driver)[:6]}.log"


def _service_environment(home: Home, port: int, url: str) -> dict[str, str]:
    """Return the environment of the services that `up` starts."""
    environment = airflow_environment(home, user_dags=True) | {
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
        # This is the only scheduler, so the tasks of an earlier one need not wait five minutes.
        "AIRFLOW__SCHEDULER__ORPHANED_TASKS_CHECK_INTERVAL": "20",
        "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "90",
    }
    # Elsewhere it is not safe to fork after the tasks' libraries have been loaded.
    if sys.platform == "linux":
        environment[PRELOAD_VARIABLE] = "1"
    return environment


def _has_failed_to_publish(home: Home, state: RunState) -> bool:
    """Whether the run's `publish` task raised or never ended.

    A model that the gate withholds is no failure.
    """
    # These take long to import, and `up` needs neither.
    from bench._store.history_rows import Publication
    from bench._store.run_tables import read_rows

    return any(row.outcome in ("pending", "error") for row in read_rows(home, state.run_id, Publication))


def _require_free(port: int) -> None:
    """Raise InputError unless the port can be bound on loopback."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError as error:
            raise InputError(
                f"Port {port} cannot be used ({error.strerror}). Choose another with --port."
            ) from None


def _is_healthy(url: str) -> bool:
    """Whether the API server answers, and reports its database and the other services healthy."""
    import httpx

    try:
        # The tasks' API and our pages are set up at their first request, which nobody should wait for.
        for path in ("execution/health", "benchgrid/"):
            httpx.get(f"{url}/{path}", trust_env=False, timeout=_START_SECONDS)
        health = httpx.get(f"{url}/api/v2/monitor/health", trust_env=False).json()
    except (httpx.HTTPError, ValueError):
        return False
    parts = ("metadatabase", "scheduler", "dag_processor", "triggerer")
    return all(health[part]["status"] == "healthy" for part in parts)
