"""The page shows only what the user's DAG permissions allow, in a real API server."""

import pytest

import bench
from tests.support.airflow_up import api_server
from tests.support.studies import plan_run, write_study

pytestmark = pytest.mark.slow_fault

# Airflow's simple manager has roles, but no permissions for single DAGs.
MANAGER = """
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager

class PerDag(SimpleAuthManager):
    def is_authorized_dag(self, *, details=None, **asked):
        is_secret = details is not None and details.id.startswith("secret")
        return not is_secret and super().is_authorized_dag(details=details, **asked)
"""


@pytest.fixture
def viewer(home, tmp_path):
    (tmp_path / "per_dag.py").write_text(MANAGER)
    settings = {"PYTHONPATH": str(tmp_path), "AIRFLOW__CORE__AUTH_MANAGER": "per_dag.PerDag"}
    with api_server(home, "viewer", settings) as airflow:
        yield airflow.pages


def test_a_viewer_sees_only_the_permitted_studies_and_stops_nothing(home, viewer):
    secret = bench.run(write_study(home.studies, name="secret")).run_id
    write_study(home.studies, name="secret-typo", learners=["lad"])
    running = plan_run(home, write_study(home.studies, name="public", seed=2))

    index = viewer.get("/").text
    assert (running in index, "secret" in index, "data-stop=" in index) == (True, False, False)
    refusals = {
        "/studies/secret": 403,
        "/report/secret/manual__1": 403,
        f"/runs/{secret}": 404,
        f"/runs/{secret}/files/report.html": 404,
    }
    assert {address: viewer.get(address).status_code for address in refusals} == refusals
    assert viewer.post(f"/runs/{running}/stop", headers={"X-Requested-With": "test"}).status_code == 403
