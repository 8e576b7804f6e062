"""The Compose stack's files, and its entry scripts outside containers. No image is built."""

import getpass
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from bench._cluster.setup import OCCASIONAL_LIBRARIES, WORKER_LIBRARIES
from tests.support.airflow_up import AirflowApi
from tests.support.needs import ROOT, program
from tests.support.slurm_lab import free_port, is_listening
from tests.support.studies import rows, wait_for, write_study

DOCKER = ROOT / "docker"


def test_the_node_gets_the_libraries_of_a_worker():
    boosters = ("catboost", "lightgbm", "xgboost-cpu")
    assert {*WORKER_LIBRARIES, *OCCASIONAL_LIBRARIES, *boosters} <= set(
        (DOCKER / "Dockerfile").read_text().split()
    )


@pytest.mark.slow_fault
def test_the_compose_files_are_valid_publish_on_loopback_and_have_their_secrets(tmp_path):
    copy = shutil.copytree(DOCKER, tmp_path / "docker", ignore=shutil.ignore_patterns("secrets"))
    subprocess.run([copy / "make-secrets.sh"], check=True)

    def config(*files):
        options = [f"--file={name}" for name in files]
        command = [program("docker-compose"), *options, "config", "--format=json"]
        return json.loads(subprocess.check_output(command, cwd=copy))

    local, celery = config("compose.yaml"), config("compose.yaml", "compose.celery.yaml")
    for services in (local["services"], celery["services"]):
        assert [port["host_ip"] for each in services.values() for port in each.get("ports", ())] == [
            "127.0.0.1"
        ]
    assert {Path(each["file"]) for each in celery["secrets"].values()} == set((copy / "secrets").iterdir())
    worker, scheduler = celery["services"]["worker"], celery["services"]["scheduler"]
    assert (worker["environment"]["BROKER"], worker["deploy"]["replicas"]) == ("redis:6379", 2)
    for shared in ("environment", "secrets", "volumes", "depends_on"):
        assert worker[shared] == scheduler[shared]


def stop(process):
    if process.poll() is not None:
        return
    started = psutil.Process(process.pid).children(recursive=True)
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(30)
    for each in [process, *started]:
        with suppress(psutil.NoSuchProcess):
            each.kill()


@pytest.mark.slow_fault
def test_the_node_runs_a_job_on_a_host_with_cgroup_v2():
    """In a mount namespace that shows cgroups as Docker does there: version 2, read-only, with no D-Bus."""
    program("slurmctld")
    mount = "mount -t cgroup2 -o ro cgroup2 /sys/fs/cgroup"
    if subprocess.run(["unshare", "--mount", "sh", "-c", mount], capture_output=True).returncode:
        pytest.skip("a mount namespace with cgroup v2 needs root")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="node-")))
        subprocess.run([DOCKER / "make-secrets.sh", folder / "secrets"], check=True)
        environment = os.environ | {
            name: str(free_port()) for name in ("CONTROLLER_PORT", "NODE_PORT", "SSH_PORT")
        }
        environment |= {"SECRETS": f"{folder}/secrets", "STATE": str(folder), "SSH_USER": getpass.getuser()}
        node = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", f'{mount} && exec "$0"', DOCKER / "slurm.sh"], env=environment
        )
        stack.callback(stop, node)
        wait_for(lambda: node.poll() is not None or is_listening(int(environment["NODE_PORT"])))
        assert node.poll() is None
        subprocess.run(
            ["sbatch", "--wait", "--mem=10M", "--output=said", "--wrap=echo hello"],
            env=environment | {"SLURM_CONF": f"{folder}/slurm.conf"},
            cwd=folder,
            check=True,
            timeout=120,
        )
        assert (folder / "said").read_text() == "hello\n"


def start_postgres(start, folder, password, port):
    def tool(name):
        return program(name, *Path("/usr/lib/postgresql").glob("*/bin"))

    # PostgreSQL refuses to run as root.
    owner = {"user": "nobody", "cwd": folder} if os.geteuid() == 0 else {}
    (folder / "database").mkdir()
    (folder / "password").write_text(password)
    if owner:
        shutil.chown(folder / "database", "nobody")
    login = ["--username=airflow", f"--pwfile={folder}/password", "--auth=scram-sha-256", "--encoding=UTF8"]
    subprocess.run([tool("initdb"), *login, folder / "database"], check=True, **owner)
    start(tool("postgres"), "-D", folder / "database", "-h", "127.0.0.1", "-p", str(port), "-k", "", **owner)
    create = [tool("createdb"), "-h", "127.0.0.1", "-p", str(port), "-U", "airflow", "airflow"]
    wait_for(lambda: subprocess.run(create, env={"PGPASSWORD": password}).returncode == 0)


@pytest.mark.slow_fault
def test_the_entry_scripts_run_a_study_on_postgresql_and_slurm(home):
    program("slurmctld")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stack-")))
        folder.chmod(0o755)
        secrets, database_port, ssh_port, port = folder / "secrets", free_port(), free_port(), free_port()
        settings = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "SECRETS": secrets,
            "STATE": folder / "node",
            "DATABASE": f"127.0.0.1:{database_port}",
            "CONTROLLER_PORT": free_port(),
            "NODE_PORT": free_port(),
            "SSH_HOST": "127.0.0.1",
            "SSH_PORT": ssh_port,
            "SSH_USER": getpass.getuser(),
            "CLUSTER_WORKDIR": folder / "work",
            "CLUSTER_PYTHON": sys.executable,
            "AIRFLOW__API__PORT": port,
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/",
        }
        environment = os.environ | {name: str(value) for name, value in settings.items()}

        def start(*command, **options):
            stack.callback(stop, subprocess.Popen(command, env=environment, **options))

        subprocess.run([DOCKER / "make-secrets.sh", secrets], check=True)
        start_postgres(start, folder, (secrets / "database_password").read_text(), database_port)
        start(DOCKER / "slurm.sh")
        write_study(home.studies, cluster="slurm")
        subprocess.run([DOCKER / "airflow.sh", "init"], env=environment, check=True)
        for command in (["api-server"], ["scheduler", "--skip-serve-logs"], ["dag-processor"]):
            start(DOCKER / "airflow.sh", *command)
        wait_for(lambda: is_listening(port))
        assert httpx.get(f"http://127.0.0.1:{port}/api/v2/dags", timeout=120).status_code == 401

        airflow = AirflowApi()
        airflow.log_in(f"http://127.0.0.1:{port}", (secrets / "admin_password").read_text())
        assert airflow.outcome(airflow.trigger("tiny")) == "success"
        assert rows("SELECT cluster, status FROM results JOIN runs USING (run_id)") == [("slurm", "ok")] * 2
