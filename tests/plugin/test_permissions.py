"""The pages allow only what a user's DAG permissions do, in a real API server with FAB's auth manager."""

import subprocess
import sys
from types import SimpleNamespace

import httpx
import pytest
import yaml

import bench
from bench._home import Home
from bench._publishing.kept_models import kept_models
from bench._runs.request import airflow_driver
from benchgrid_airflow._actions.store import Action, ActionFiles, Result, Upload
from benchgrid_airflow._environment import AIRFLOW, airflow_environment
from tests.support.airflow_up import AirflowApi, api_server, environment_for
from tests.support.studies import plan_run, write_study
from tests.support.weekly import Weekly, deliveries

pytestmark = pytest.mark.slow_fault

BY_SCRIPT = {"X-Requested-With": "test"}
SETTINGS = {
    "AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
    "AIRFLOW__FAB__AUTH_RATE_LIMITED": "False",
}
# `viewer` and `user` have FAB's own roles. `member` may see and edit the DAGs public and team alone.
MAKE_USERS = """
from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

with get_application_builder() as builder:
    manager = builder.sm
    manager.sync_roles()
    role = manager.add_role("Member")
    for resource in ("Website", "DAG Runs", "DAG:public", "DAG:team"):
        for action in ("can_read", "can_edit", "can_create"):
            manager.add_permission_to_role(role, manager.create_permission(action, resource))
    for name in ("member", "viewer", "user"):
        role = manager.find_role(name.title())
        assert manager.add_user(name, name, "Test", f"{name}@example.org", role, "only for a test")
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The study `secret` has a report, a model and predictions. `public` is running."""
    home = Home.open(tmp_path_factory.mktemp("permissions") / "home")
    write_study(home.studies, name="secret-typo", learners=["lad"])
    weekly = Weekly(home, home.studies, name="secret")
    deliveries(42).to_csv(home.studies / "deliveries.csv", index=False)
    weekly.path = home.studies / "secret.yaml"
    weekly.path.write_text(yaml.safe_dump(weekly.settings))
    secret = bench.run(weekly.path, home=home.root).run_id
    [model] = kept_models(home, [secret])
    action = Action(
        kind="predict",
        user_id="0",
        user_name="other",
        study="secret",
        run_id=secret,
        upload=Upload(name="new"),
    )
    files = ActionFiles(home, action.id)
    files.save(action)
    files.save(Result())
    files.predictions.write_text("secret\n")
    public = write_study(home.studies, name="public")
    bench.run(public, home=home.root)
    running = plan_run(home, write_study(home.studies, name="public", seed=2))
    # In a DAG that the member may see, a study that they may not.
    grouped = plan_run(
        home, write_study(home.studies, name="secret-part", seed=3), driver=airflow_driver("team", "1", "g")
    )

    environment = environment_for(home) | airflow_environment(home) | SETTINGS
    for command in ([*AIRFLOW, "db", "migrate"], [sys.executable, "-c", MAKE_USERS]):
        subprocess.run(command, env=environment, check=True)
    with api_server(home, "viewer", SETTINGS) as airflow:
        users = {name: AirflowApi() for name in ("member", "user")}
        for name, user in users.items():
            user.log_in(airflow.url, airflow.password, name)
        yield SimpleNamespace(
            home=home,
            running=running,
            grouped=grouped,
            parts={"name": "secret", "run_id": secret, "sha256": model.sha256, "action_id": action.id},
            viewer=airflow.pages,
            **{name: user.pages for name, user in users.items()},
        )


def addresses(site, method):
    """Every address of the pages, about the study `secret`. A new one is held to these tests too."""
    from benchgrid_airflow._page import action_routes, query_routes, routes

    paths = [
        route.path.replace("{name:path}", "report.html").replace("{dag_id}/{dag_run_id:path}", "secret/1")
        for module in (routes, query_routes, action_routes)
        for route in module.router.routes
        if method in route.methods
    ]
    return [path.format(**site.parts) for path in paths]


def stored(home):
    folders = (home.runs, home.studies, home.scratch, home.uploads)
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def test_a_user_who_may_see_one_study_finds_nothing_of_another(site):
    asked = {"query": "SELECT study, run_id FROM runs", "runs": site.running}
    open_to_all = {"/", "/sql", "/sql.csv", "/compare"}
    for address in addresses(site, "GET"):
        reply = site.member.get(address, params=asked)
        assert reply.status_code in ((200,) if address in open_to_all else (403, 404)), address
        assert ("secret" in reply.text, site.parts["run_id"] in reply.text) == (False, False), address
        # It is there for one who may see it. No DAG run has a report, and only editors get the form.
        if address not in ("/report/secret/1", "/new"):
            assert site.viewer.get(address, params=asked).status_code == 200, address
    assert site.running in site.member.get("/").text
    assert site.grouped not in site.member.get("/report/team/1").text
    assert (
        site.member.get("/compare", params={"runs": f"{site.running},{site.parts['run_id']}"}).status_code
        == 404
    )
    # Nor does a refusal tell which names exist.
    replies = [site.member.get(f"/studies/{name}") for name in ("secret", "none-such")]
    assert [reply.status_code for reply in replies] == [403, 403]

    query = {
        "query": "SELECT DISTINCT study FROM record_outputs LEFT JOIN run_jobs USING (job_key) ORDER BY 1"
    }
    assert site.member.get("/sql.csv", params=query).text.split() == ["study", "public"]
    assert site.viewer.get("/sql.csv", params=query).text.split() == ["study", "public", "secret"]


def test_only_who_may_edit_a_study_changes_it_and_only_from_its_pages(site):
    before = stored(site.home)
    of_another_site = BY_SCRIPT | {"Sec-Fetch-Site": "cross-site"}
    for address in addresses(site, "POST"):
        assert site.viewer.post(address, headers=BY_SCRIPT, content="a=1").status_code == 403, address
        assert site.member.post(address, headers=BY_SCRIPT, content="a=1").status_code in (403, 404), address
        assert site.user.post(address, content="a=1").status_code == 403, address
        assert site.user.post(address, headers=of_another_site, content="a=1").status_code == 403, address
        assert httpx.post(f"{site.user.base_url}{address[1:]}", headers=BY_SCRIPT).status_code == 401, address
    assert stored(site.home) == before
    for address in ("/", "/studies/secret"):
        content = site.viewer.get(address).text.partition("<script")[0]
        assert [text for text in ('method="post"', "data-stop=", "New study") if text in content] == []

    assert site.member.post(f"/runs/{site.running}/stop", headers=BY_SCRIPT).status_code == 204
    upload = site.user.post("/new", headers=BY_SCRIPT, content="a,b\n1,2\n").json()["location"]
    # Until it is a study, a table is its uploader's alone.
    address = upload.removeprefix("/benchgrid")
    assert [each.get(address).status_code for each in (site.user, site.viewer)] == [200, 404]
