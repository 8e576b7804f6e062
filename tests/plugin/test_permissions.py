"""The page shows only what the user's DAG permissions allow, in a real API server with FAB's auth manager."""

import os
import subprocess
import sys
import sysconfig

import pytest

import bench
from bench._runs.request import airflow_driver
from benchgrid_airflow._environment import AIRFLOW, airflow_environment
from tests.support.airflow_up import api_server, environment_for
from tests.support.studies import plan_run, write_study

pytestmark = pytest.mark.slow_fault

MAKE_USER = """
from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

with get_application_builder() as builder:
    manager = builder.sm
    role = manager.add_role("some-dags")
    for resource in ("Website", "DAG Runs", "DAG:public", "DAG:team"):
        manager.add_permission_to_role(role, manager.create_permission("can_read", resource))
    assert manager.add_user("viewer", "A", "Viewer", "viewer@example.org", role, "only for a test")
"""


@pytest.fixture
def viewer(home, tmp_path):
    # FAB gets a folder of its own: once installed, it would slow the start of every other Airflow.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    [site] = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python"]
    subprocess.run([*pip, "install", "-q", "apache-airflow-providers-fab"], check=True)
    settings = {
        "PYTHONPATH": os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")]),
        "AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
    }
    environment = environment_for(home) | airflow_environment(home) | settings
    for command in ([*AIRFLOW, "db", "migrate"], [sys.executable, "-c", MAKE_USER]):
        subprocess.run(command, env=environment, check=True)
    with api_server(home, "viewer", settings) as airflow:
        yield airflow.pages


def test_a_viewer_sees_only_the_permitted_studies_and_stops_nothing(home, viewer):
    secret = bench.run(write_study(home.studies, name="secret")).run_id
    write_study(home.studies, name="secret-typo", learners=["lad"])
    running = plan_run(home, write_study(home.studies, name="public", seed=2))

    # In a DAG that the viewer may see, a study that they may not.
    grouped = plan_run(
        home, write_study(home.studies, name="secret", seed=3), driver=airflow_driver("team", "1", "g")
    )

    index = viewer.get("/").text
    assert grouped not in viewer.get("/report/team/1").text
    assert viewer.get("/studies/public").status_code == 200
    assert (running in index, "secret" in index, "data-stop=" in index) == (True, False, False)
    refusals = {
        "/studies/secret": 403,
        "/report/secret/manual__1": 403,
        f"/runs/{secret}": 404,
        f"/runs/{secret}/files/report.html": 404,
    }
    assert {address: viewer.get(address).status_code for address in refusals} == refusals
    assert viewer.post(f"/runs/{running}/stop", headers={"X-Requested-With": "test"}).status_code == 403
