"""`benchgrid up` as a user starts it, and its REST API."""

import re
import signal
import subprocess
from contextlib import suppress

import httpx
import psutil

from tests.support.slurm_lab import free_port
from tests.support.studies import COMMAND, wait_for


class AirflowApi:
    def log_in(self, url, password):
        self.url, self.password = url, password
        token = httpx.post(f"{url}/auth/token", json={"username": "admin", "password": password}, timeout=60)
        headers = {"Authorization": f"Bearer {token.json()['access_token']}"}
        self.api = httpx.Client(base_url=f"{url}/api/v2", headers=headers, timeout=60)

    def wait_for_dag(self, dag_id):
        wait_for(lambda: self.api.get(f"/dags/{dag_id}").status_code == 200)
        return self.api.get(f"/dags/{dag_id}").json()

    def trigger(self, dag_id, **conf):
        self.wait_for_dag(dag_id)
        reply = self.api.post(f"/dags/{dag_id}/dagRuns", json={"logical_date": None, "conf": conf})
        return f"/dags/{dag_id}/dagRuns/{reply.raise_for_status().json()['dag_run_id']}"

    def runs(self, dag_id):
        return self.api.get(f"/dags/{dag_id}/dagRuns", params={"order_by": "id"}).json()["dag_runs"]

    def state(self, path):
        return self.api.get(path).json().get("state")

    def outcome(self, run):
        return wait_for(lambda: (state := self.state(run)) in ("success", "failed") and state, 600)

    def log(self, run, task):
        attempt = self.api.get(f"{run}/taskInstances/{task}").json()["try_number"]
        return self.api.get(f"{run}/taskInstances/{task}/logs/{attempt}").text


class Up(AirflowApi):
    def __init__(self, home, environment):
        self.home, self.port = home, free_port()
        self._environment = environment | {"BENCHGRID_HOME": str(home.root)}

    def start(self):
        output = self.home.root / "up.txt"
        with output.open("w") as printed:
            self.process = subprocess.Popen(
                [*COMMAND, "up", f"--port={self.port}"], env=self._environment, stdout=printed, stderr=printed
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
