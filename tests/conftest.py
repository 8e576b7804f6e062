import os
import subprocess

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from bench._home import Home
from tests.support.slurm_lab import running_lab
from tests.support.studies import Gate
from tests.support.synthetic import MadeUpRuns

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """As in a worker. Idle BLAS threads spin, and starve the tests that run beside these."""
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A home of its own for every test. Downloads go to a file URL that no client fetches."""
    for name in [name for name in os.environ if name.startswith(("AIRFLOW", "BENCHGRID"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("BENCHGRID_HOME", str(tmp_path / "home"))
    # For the ssh provider, when a test imports it: the user's own Airflow must stay untouched.
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    monkeypatch.setenv("BENCHGRID_MIRROR", "file:///no-mirror-was-set-up")
    return Home.open()


@pytest.fixture(scope="session")
def _session_lab():
    with running_lab() as lab:
        yield lab


@pytest.fixture
def lab(_session_lab):
    yield _session_lab
    if "slurmctld" not in _session_lab.daemons:
        _session_lab.start("slurmctld")
    _session_lab.drain()


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path / "gate")
    yield gate
    gate.open()


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 64 MB."""
    folder = tmp_path / "disk"
    folder.mkdir()
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder], capture_output=True)
    if mounted.returncode:
        pytest.skip("mounting a small file system needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return Home.open(tmp_path_factory.mktemp("made-up"))


@pytest.fixture
def runs(shared_home, request):
    """Each test has a study of its own in one home, since a new database takes long."""
    return MadeUpRuns(shared_home, request.node.name)
