"""`benchgrid up` as a user starts it, and its REST API."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from urllib.parse import quote

import httpx
import psutil
from playwright.sync_api import sync_playwright

from benchgrid_airflow._environment import AIRFLOW, airflow_environment, ensure_database, password_file
from tests.support.needs import program
from tests.support.slurm_lab import free_port
from tests.support.studies import COMMAND, wait_for

PATIENCE_SECONDS = 900
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
    "--disable-gpu",
]


def eventually(condition):
    """Asks seldom, since each request takes time from the scheduler."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {condition}"
        time.sleep(2)
    return value


def environment_for(home):
    """Free of the user's own Airflow, and with downloads going to a file URL that no client fetches."""
    kept = {
        name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "BENCHGRID"))
    }
    return kept | {"BENCHGRID_HOME": str(home.root), "BENCHGRID_MIRROR": "file:///no-mirror-was-set-up"}


class _OneWriterClient(httpx.Client):
    """On SQLite, Airflow answers 500 to a change that meets another one. A user would press again."""

    _writing = threading.Lock()

    def request(self, method, *arguments, **options):
        if method == "GET":
            return super().request(method, *arguments, **options)
        with self._writing:
            for _ in range(3):
                if (reply := super().request(method, *arguments, **options)).status_code != 500:
                    break
            return reply


class AirflowApi:
    def log_in(self, url, password, user="admin"):
        self.url, self.password = url, password
        token = httpx.post(f"{url}/auth/token", json={"username": user, "password": password}, timeout=120)
        headers = {"Authorization": f"Bearer {token.json()['access_token']}"}
        # No connection is kept, as the server may close one just when it is used again.
        options = {"headers": headers, "timeout": 120, "limits": httpx.Limits(max_keepalive_connections=0)}
        self.api = _OneWriterClient(base_url=f"{url}/api/v2", **options)
        self.pages = httpx.Client(base_url=f"{url}/benchgrid", **options)

    def wait_for_dag(self, dag_id):
        eventually(lambda: self.api.get(f"/dags/{dag_id}").status_code == 200)
        return self.api.get(f"/dags/{dag_id}").json()

    def trigger(self, dag_id, **conf):
        self.wait_for_dag(dag_id)
        reply = self.api.post(f"/dags/{dag_id}/dagRuns", json={"logical_date": None, "conf": conf})
        return run_path(reply.raise_for_status().json())

    def pause(self, dag_id):
        self.api.patch(f"/dags/{dag_id}", json={"is_paused": True}).raise_for_status()

    def mark(self, run, state):
        self.api.patch(run, json={"state": state}).raise_for_status()

    def runs(self, dag_id):
        return self.api.get(f"/dags/{dag_id}/dagRuns", params={"order_by": "id"}).json()["dag_runs"]

    def state(self, path):
        return self.api.get(path).json().get("state")

    def outcome(self, run):
        return eventually(lambda: (state := self.state(run)) in ("success", "failed") and state)

    def log(self, run, task):
        attempt = self.api.get(f"{run}/taskInstances/{task}").json()["try_number"]
        return self.api.get(f"{run}/taskInstances/{task}/logs/{attempt}").text

    def log_lines(self, run, task):
        return json.loads(self.log(run, task))["content"]

    def report_tab(self, run):
        _, _, dag_id, _, dag_run_id = run.split("/")
        return self.pages.get(f"/report/{dag_id}/{quote(dag_run_id)}")

    @contextmanager
    def browser(self):
        """A Chromium page that is logged in, and can reach nothing but this Airflow."""
        with sync_playwright() as playwright:
            chromium = playwright.chromium.launch(executable_path=program("chromium"), args=CHROMIUM_FLAGS)
            # An emulated colour scheme would keep frames from following Airflow's theme.
            context = chromium.new_context(color_scheme="null")
            context.set_default_timeout(180_000)
            context.route(lambda url: not url.startswith(self.url), lambda route: route.abort())
            page = context.new_page()
            page.goto(self.url)
            page.locator("input[name=username]").fill("admin")
            page.locator("input[name=password]").fill(self.password)
            page.locator("button[type=submit]").click()
            page.get_by_role("link", name="Dags", exact=True).first.wait_for()
            yield page


def run_path(dag_run):
    return f"/dags/{dag_run['dag_id']}/dagRuns/{dag_run['dag_run_id']}"


@contextmanager
def api_server(home, role="admin", settings=None):
    """Airflow's web server alone, which is all that the pages need."""
    ensure_database(home)
    password_file(home).write_text(json.dumps({role: "only for a test"}))
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    own = {"AIRFLOW__API__PORT": str(port), "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"{role}:{role}"}
    environment = environment_for(home) | airflow_environment(home) | own | (settings or {})

    def is_up():
        assert airflow.process.poll() is None, log.read_text()
        with suppress(httpx.HTTPError):
            return httpx.get(f"{url}/api/v2/version").is_success

    airflow, log = AirflowApi(), home.airflow / "api-server.log"
    with log.open("w") as output:
        command = [*AIRFLOW, "api-server"]
        airflow.process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        eventually(is_up)
        airflow.log_in(url, "only for a test", role)
        yield airflow
    finally:
        airflow.process.terminate()
        airflow.process.wait()


class Up(AirflowApi):
    def __init__(self, home):
        self.home, self.port = home, free_port()
        self.environment = environment_for(home)

    def command(self, *arguments, expect=0):
        """`benchgrid` in a terminal, on the same home."""
        finished = subprocess.run(
            [*COMMAND, *arguments], env=self.environment, capture_output=True, text=True
        )
        assert finished.returncode == expect, finished.stdout + finished.stderr
        return finished

    def start(self):
        output = self.home.root / "up.txt"
        with output.open("w") as printed:
            self.process = subprocess.Popen(
                [*COMMAND, "up", f"--port={self.port}"], env=self.environment, stdout=printed, stderr=printed
            )
        wait_for(lambda: "Ctrl-C" in output.read_text() or self.process.poll() is not None, 400)
        told = re.search(r"ready at (\S+)\nuser: admin\npassword: (\S+)", output.read_text())
        assert told, output.read_text()
        self.log_in(*told.groups())

    def processes(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self, how=signal.SIGTERM):
        """Returns the processes that were left behind."""
        if self.process.poll() is not None:
            return []
        started = self.processes()
        self.process.send_signal(how)
        self.process.wait(120)
        return [process for process in started if process.is_running()]

    def kill(self):
        """As a power cut would."""
        for process in [psutil.Process(self.process.pid), *self.processes()]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
