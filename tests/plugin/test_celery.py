"""The CeleryExecutor with Redis, PostgreSQL and Slurm, started as in examples/celery.

The API server, the scheduler, the DAG processor and two workers each have a host of their own: PID and UTS
namespaces, in which they see no other's processes.
"""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from sklearn.datasets import load_breast_cancer

from bench._home import Home
from bench._runs.state import Run, run_states
from tests.support.airflow_up import AirflowApi, environment_for, eventually
from tests.support.hosts import require_namespaces
from tests.support.needs import ROOT, program
from tests.support.slurm_lab import free_port, is_listening
from tests.support.studies import Gate, rows, write_study

pytestmark = pytest.mark.slow_fault

EXAMPLE = ROOT / "examples" / "celery"
WORKERS = ("worker-1", "worker-2")
VISIBILITY_SECONDS = 120
DAGS_IN_GIT = """
from airflow.sdk import DAG
from benchgrid_airflow import StudyTaskGroup

for name in ("relative", "absolute"):
    with DAG(name):
        StudyTaskGroup(f"{name}.yaml")
"""


class Deployment(AirflowApi):
    def __init__(self, folder):
        self.folder, self.home, self.servers = folder, Home(folder / "home"), {}
        ports = ("API_PORT", "DATABASE_PORT", "BROKER_PORT", "SSH_PORT", "CONTROLLER_PORT", "NODE_PORT")
        self.ports = {name: free_port() for name in ports}
        git = {"repo_url": str(folder / "repository"), "tracking_ref": "main"}
        bundles = [
            {"name": "benchgrid", "classpath": "benchgrid_airflow.bundle.StudiesBundle", "kwargs": {}},
            {"name": "team", "classpath": "airflow.providers.git.bundles.git.GitDagBundle", "kwargs": git},
        ]
        settings = self.ports | {
            "DEMO": folder,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles),
            "AIRFLOW__CELERY_BROKER_TRANSPORT_OPTIONS__VISIBILITY_TIMEOUT": VISIBILITY_SECONDS,
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": 60,
        }
        self.environment = environment_for(self.home) | {name: str(each) for name, each in settings.items()}

    def command(self, *arguments):
        finished = subprocess.run(
            [EXAMPLE / "server.sh", *arguments], env=self.environment, capture_output=True, text=True
        )
        assert finished.returncode == 0, finished.stdout + finished.stderr
        return finished.stdout

    def start(self, name, port=None):
        log = self.folder / f"{name}.log"
        with log.open("a") as output:
            server = self.servers[name] = psutil.Popen(
                [EXAMPLE / "server.sh", name], env=self.environment, stdout=output, stderr=output
            )
        eventually(lambda: port is None or server.poll() is not None or is_listening(self.ports[port]))
        assert server.poll() is None, log.read_text()

    def stop(self, name):
        """A host goes as in a power cut. The others end in order, and so leave nothing behind."""
        server = self.servers.pop(name)
        if server.poll() is None:
            server.send_signal(signal.SIGKILL if server.name() == "unshare" else signal.SIGTERM)
        server.wait()

    def run_of(self, study):
        return Run(self.home, [each for each in run_states(self.home) if each.study == study][-1].run_id)

    def hosts_at_work(self, run):
        """The hosts that have a local worker of the run."""
        hosts = set()
        for name, server in self.servers.items():
            for process in server.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    command = " ".join(process.cmdline())
                    hosts |= {name} if "bench._worker" in command and run.run_id in command else set()
        return hosts

    def hold(self, study, **conf):
        """The DAG run and benchgrid's run, once a job stands at the study's gate."""
        self.gates[study].close()
        dag_run = self.trigger(study, **conf)
        eventually(lambda: self.gates[study].held() or self.state(dag_run) == "failed")
        assert self.state(dag_run) == "running", self.api.get(dag_run).json()["note"]
        return dag_run, self.run_of(study)

    def press_stop(self, run):
        self.pages.post(f"/runs/{run.run_id}/stop", headers={"X-Requested-With": "test"}).raise_for_status()

    def task(self, dag_run, name):
        return self.api.get(f"{dag_run}/taskInstances/{name}").json()

    def slurm_queue(self):
        environment = os.environ | {"SLURM_CONF": str(self.folder / "slurm" / "slurm.conf")}
        return subprocess.check_output(["squeue", "-h", "-o", "%j"], env=environment, text=True)


def write_studies(airflow):
    shutil.copy(EXAMPLE / "nightly.yaml", airflow.home.studies)
    names = ("stopped", "stopped-on-slurm", "cancelled", "long", "orphaned")
    airflow.gates = {name: Gate(airflow.folder / f"gate-{name}") for name in names}
    for seed, (name, gate) in enumerate(airflow.gates.items(), 10):
        write_study(airflow.home.studies, name=name, seed=seed, learners=["gaussian_nb", gate.learner])

    repository = airflow.folder / "repository"
    for name, path in (("relative", "team.model"), ("absolute", str(airflow.folder / "team.model"))):
        write_study(repository, name=name, resampling={"iterations": 5}, publish={"path": path})
    (repository / "team.py").write_text(DAGS_IN_GIT)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-qb", "main"], ["add", "."], [*author, "commit", "-qm", "Add studies"]):
        subprocess.run(["git", *command], cwd=repository, check=True)


@pytest.fixture(scope="module")
def airflow():
    require_namespaces()
    program("postgres", *Path("/usr/lib/postgresql").glob("*/bin"))
    for name in ("redis-server", "slurmctld", "sshd", "git", "nsenter"):
        program(name)
    with ExitStack() as stack:
        # Short, because a socket's path is limited to about 100 characters.
        airflow = Deployment(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="celery-"))))
        stack.callback(lambda: [airflow.stop(name) for name in reversed(list(airflow.servers))])
        airflow.command("prepare")
        write_studies(airflow)
        for name, port in (("postgres", "DATABASE_PORT"), ("redis", "BROKER_PORT"), ("slurm", "SSH_PORT")):
            airflow.start(name, port)
        airflow.command("init")
        airflow.start("api-server", "API_PORT")
        for name in ("scheduler", "dag-processor", *WORKERS):
            airflow.start(name)
        password = (airflow.folder / "secrets" / "admin_password").read_text()
        airflow.log_in(f"http://127.0.0.1:{airflow.ports['API_PORT']}", password)
        yield airflow


def test_a_study_runs_across_both_workers_and_publishes(airflow):
    dag_run = airflow.trigger("nightly")
    assert airflow.outcome(dag_run) == "success"
    tasks = airflow.api.get(f"{dag_run}/taskInstances").json()["task_instances"]
    assert {task["hostname"] for task in tasks} == set(WORKERS)
    assert "mean AUC" in airflow.log(dag_run, "report")
    assert "logistic" in airflow.report_tab(dag_run).text
    model = pickle.loads((airflow.home.studies / "nightly.model").read_bytes())
    assert len(set(model.predict(load_breast_cancer().data))) == 2


def test_it_listens_on_loopback_only(airflow):
    addresses = set()
    for server in airflow.servers.values():
        for process in (server, *server.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                addresses |= {each.laddr for each in process.net_connections() if each.status == "LISTEN"}
    assert addresses == {("127.0.0.1", port) for port in airflow.ports.values()}


def test_a_study_runs_on_slurm(airflow):
    assert airflow.outcome(airflow.trigger("nightly", cluster="slurm", fresh=True)) == "success"
    run_id = airflow.run_of("nightly").run_id
    found = f"SELECT cluster, status FROM records JOIN runs USING (run_id) WHERE run_id = '{run_id}'"
    assert rows(found, airflow.home) == [("slurm", "ok")] * 10


def test_a_study_from_git_publishes_to_shared_storage_and_never_into_its_clone(airflow):
    relative, absolute = airflow.trigger("relative"), airflow.trigger("absolute")
    assert (airflow.outcome(relative), airflow.outcome(absolute)) == ("failed", "success")
    assert "a copy of the DAG bundle" in airflow.api.get(relative).json()["note"]
    assert list(airflow.folder.rglob("team.model")) == [airflow.folder / "team.model"]


def bystander_with_pid(host, pid):
    """The leader of a process group on that host, which has this pid there."""
    [init] = host.children()
    script = f"echo {pid - 1} >/proc/sys/kernel/ns_last_pid; setsid sleep 900 &"
    enter = ["nsenter", f"--target={init.pid}", "--pid", "--mount", "sh", "-c", script]

    def found():
        subprocess.run(enter, check=True)
        for process in init.children(recursive=True):
            with suppress(OSError):
                if f"NSpid:\t{process.pid}\t{pid}\n" in Path(f"/proc/{process.pid}/status").read_text():
                    return process
        return None

    return eventually(found)


def test_stop_ends_the_pool_on_its_worker_and_spares_its_pid_on_the_other_hosts(airflow):
    dag_run, run = airflow.hold("stopped")
    [busy] = airflow.hosts_at_work(run)
    [pool] = run.workspace.logs.glob("*.pool")
    pid = int(pool.read_text().split()[0])
    others = {"scheduler", "api-server"}
    bystanders = [bystander_with_pid(airflow.servers[name], pid) for name in others]
    airflow.press_stop(run)
    assert (busy in WORKERS, airflow.outcome(dag_run)) == (True, "failed")
    assert (run.read().state, run.read().is_staged, airflow.hosts_at_work(run)) == ("cancelled", False, set())
    assert all(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in bystanders)


def test_cancel_from_a_terminal_on_yet_another_host(airflow):
    dag_run, run = airflow.hold("cancelled")
    assert "Cancelled run" in airflow.command("benchgrid", "cancel", "cancelled")
    assert not airflow.hosts_at_work(run)
    assert airflow.outcome(dag_run) == "failed"


def test_stop_empties_slurms_queue_and_no_task_holds_a_slot_meanwhile(airflow):
    dag_run, run = airflow.hold("stopped-on-slurm", cluster="slurm")
    eventually(lambda: airflow.task(dag_run, "wait")["state"] == "up_for_reschedule")
    assert run.run_id in airflow.slurm_queue()
    airflow.press_stop(run)
    assert airflow.outcome(dag_run) == "failed"
    eventually(lambda: not airflow.slurm_queue())


def test_no_task_stays_until_the_broker_hands_it_out_again(airflow):
    dag_run, run = airflow.hold("long")
    eventually(lambda: airflow.task(dag_run, "wait")["state"] == "up_for_reschedule")
    airflow.gates["long"].open()
    assert airflow.outcome(dag_run) == "success"
    submit = airflow.task(dag_run, "submit")
    assert VISIBILITY_SECONDS / 2 <= submit["duration"] < VISIBILITY_SECONDS
    assert (submit["try_number"], run.read().submitted) == (1, 1)


def test_the_other_worker_finishes_the_run_of_one_that_dies(airflow):
    dag_run, run = airflow.hold("orphaned")
    eventually(lambda: run.read().done)
    [dying] = airflow.hosts_at_work(run)
    airflow.stop(dying)
    assert eventually(lambda: airflow.hosts_at_work(run)) == set(WORKERS) - {dying}
    airflow.gates["orphaned"].open()
    assert airflow.outcome(dag_run) == "success"
    counts = "SELECT status, count(*), count(DISTINCT job_key) FROM records"
    assert rows(f"{counts} WHERE run_id = '{run.run_id}' GROUP BY 1", airflow.home) == [("ok", 4, 4)]
