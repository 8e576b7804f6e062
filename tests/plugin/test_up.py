"""The embedded Airflow with its real scheduler. The tests share one, as starting it takes a while."""

import csv
import re
import signal
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from bench._home import Home
from bench._runs.state import run_states
from benchgrid_airflow import _page
from tests.support.airflow_up import PATIENCE_SECONDS, Up, eventually, run_path
from tests.support.studies import Gate, rows, troubled, write_study

SOON = {"timeout": PATIENCE_SECONDS * 1000}
# Read from the source, so that a new route is tried too and this process need not import Airflow.
ROUTES = re.findall(
    r'@router\.(get|post|put|patch|delete)\("([^"]*)"',
    "".join(path.read_text() for path in Path(_page.__file__).parent.glob("*routes.py")),
)
FOLLOWER = """
from airflow.sdk import DAG, Asset, task

with DAG("follower", schedule=[Asset("benchgrid-rest"), Asset("benchgrid-rest-answer")]):

    @task
    def follow(triggering_asset_events):
        answer = triggering_asset_events[Asset("benchgrid-rest-answer")][-1].extra
        assert (answer["choice"], answer["alarms"], answer["model"]) == (None, [], None)
        assert "lda" in answer["answer"] and answer["report"].endswith("report.html")
        return triggering_asset_events[Asset("benchgrid-rest")][-1].extra["jobs"]

    follow()
"""
TEAM = """
from airflow.sdk import DAG, task
from benchgrid_airflow import StudyTaskGroup

with DAG("team", params={"day": 1}):

    @task
    def after():
        pass

    StudyTaskGroup("grouped.yaml") >> after()
    StudyTaskGroup("nowhere", group_id="missing") >> after.override(task_id="never")()
"""


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("up")
    up = Up(Home.open(folder / "home"))
    studies, up.gate = up.home.studies, Gate(folder / "gate")
    # With a seed of its own, since results of another study could complete its narrowed run.
    labels = {"owner": "risk", "tags": "a"}
    write_study(studies, name="rest", learners=["lda", "gaussian_nb"], airflow=labels, seed=4)
    learners = [{"name": "<b>nb</b>", "use": "gaussian_nb"}, troubled("raise"), up.gate.learner]
    write_study(studies, name="form", learners=learners, seed=2)
    write_study(studies, name="held", learners=[up.gate.learner], seed=3)
    write_study(studies, name="typo", learners=["lad"])
    write_study(studies, name="ข้อมูล")
    write_study(studies, name="never", schedule="0 0 31 2 *")
    (studies / "churn.csv").write_text("spent,left\n" + "".join(f"{row},{row % 2}\n" for row in range(40)))
    write_study(studies, name="column", datasets=[{"path": "churn.csv", "target": "lefft"}])
    (up.home.airflow / "dags").mkdir(parents=True)
    (up.home.airflow / "dags" / "follower.py").write_text(FOLLOWER)
    (up.home.airflow / "dags" / "team.py").write_text(TEAM)
    write_study(up.home.airflow / "dags", name="grouped", learners=["lda"]).with_name("troubled.py").unlink()
    try:
        up.start()
        up.wait_for_dag("follower")
        # These go on side by side while the first tests wait.
        up.rest_run, up.column_run = up.trigger("rest", learners=["lda"]), up.trigger("column")
        up.team_run = up.trigger("team", day=2)
        yield up
    finally:
        up.stop()


@pytest.fixture(scope="module")
def page(up):
    with up.browser() as page:
        yield page


@pytest.fixture(scope="module")
def terminal_run(up):
    """`benchgrid run` beside `up`, of a study that has no DAG there."""
    study = write_study(up.home.root.parent / "elsewhere", name="terminal", learners=["lda", "gaussian_nb"])
    assert "gaussian_nb" in up.command("run", study).stdout
    [state] = [state for state in run_states(up.home) if state.study == "terminal"]
    return state.run_id


def test_run_works_beside_it(up, terminal_run):
    assert up.api.get("/dags/terminal").status_code == 404
    assert "running already" in up.command("up", expect=2).stderr


def test_a_study_triggered_through_rest_reaches_duckdb_and_a_following_dag(up):
    run = up.rest_run
    assert up.outcome(run) == "success"
    found = rows(
        "SELECT learner, iteration, status FROM history WHERE study = 'rest' AND selected ORDER BY 2", up.home
    )
    assert found == [("lda", 0, "ok"), ("lda", 1, "ok")]
    assert "2 of 2 jobs" in up.log(run, "wait")
    [followed] = map(run_path, eventually(lambda: up.runs("follower")))
    assert up.outcome(followed) == "success", up.log(followed, "follow")
    told = up.api.get(f"{followed}/taskInstances/follow/xcomEntries/return_value")
    assert told.json()["value"] == 2


def test_the_log_of_the_report_is_the_answer(up):
    assert up.outcome(up.rest_run) == "success"
    lines = up.log_lines(up.rest_run, "report")
    assert any("lda" in line["event"] and "sklearn-iris" in line["event"] for line in lines)
    assert not [line for line in lines if line.get("logger", "").startswith(("fontTools", "matplotlib"))]
    assert len(lines) < 40


def test_owner_and_tags_reach_the_dag(up):
    dag = up.wait_for_dag("rest")
    assert (dag["owners"], {tag["name"] for tag in dag["tags"]}) == (["risk"], {"benchgrid", "a"})


def test_studies_in_a_users_dag_succeed_and_fail_on_their_own(up):
    assert up.outcome(up.team_run) == "failed"
    states = [up.state(f"{up.team_run}/taskInstances/{task}") for task in ("after", "never")]
    assert states == ["success", "upstream_failed"]
    assert "unknown study 'nowhere'" in up.api.get(up.team_run).json()["note"]
    assert "the DAG team" in up.pages.get("/studies/grouped").text


def test_it_listens_on_loopback_only(up):
    addresses = set()
    for process in up.processes():
        with suppress(psutil.NoSuchProcess):
            addresses |= {each.laddr for each in process.net_connections() if each.status == "LISTEN"}
    assert addresses == {("127.0.0.1", up.port)}
    assert up.home.airflow.stat().st_mode & 0o077 == 0


def test_a_broken_study_shows_its_error_and_leaves_the_others(up):
    assert "unknown learner 'lad'. Did you mean 'lda'?" in up.wait_for_dag("typo")["description"]
    assert up.wait_for_dag("quickstart")["tags"][0]["name"] == "benchgrid"
    assert up.api.get("/importErrors").json()["total_entries"] == 0


def test_a_name_that_airflow_refuses_gets_a_dag_all_the_same(up):
    [dag] = [dag for dag in up.api.get("/dags").json()["dags"] if dag["dag_display_name"] == "ข้อมูล"]
    assert "ข้อมูล" in up.pages.get(f"/studies/{dag['dag_id']}").raise_for_status().text


def test_a_schedule_that_never_comes_is_refused(up):
    dag = up.wait_for_dag("never")
    assert "would never run" in dag["dag_display_name"]
    assert dag["timetable_summary"] is None


def test_the_form_only_chooses_among_known_names(up):
    up.wait_for_dag("rest")
    for conf in ({"learners": ["os.system"]}, {"cluster": "../other"}, {"datasets": ["/etc/passwd"]}):
        assert up.api.post("/dags/rest/dagRuns", json={"logical_date": None, "conf": conf}).status_code == 400
    run = up.trigger("rest", lerners=["lda"])
    assert up.outcome(run) == "failed"
    assert "Did you mean 'learners'?" in up.log(run, "choose_datasets")


def test_errors_and_their_fixes_are_in_plain_view(up, page):
    page.goto(f"{up.url}/dags/typo")
    expect(page.get_by_text("Did you mean 'lda'?").first).to_be_visible(**SOON)
    assert up.outcome(up.column_run) == "failed"
    page.goto(up.url + up.column_run.replace("dagRuns", "runs"))
    expect(page.get_by_text("Did you mean 'left'?").first).to_be_visible(**SOON)
    for text in (up.report_tab(up.column_run).text, up.pages.get("/").text):
        assert "Did you mean &#39;left&#39;?" in text


def test_a_user_finds_a_terminal_run_and_downloads_a_table(up, page, terminal_run):
    page.locator("a[href$='/plugin/benchgrid']").click()
    results = page.frame_locator("iframe")
    expect(results.locator("#study-terminal")).to_contain_text("a terminal or Python", **SOON)
    results.get_by_role("link", name=terminal_run).click()
    with page.expect_download() as download:
        results.get_by_role("link", name="tables/leaderboard.csv").click()
    with download.value.path().open() as table:
        assert {cell for row in csv.reader(table) for cell in row} >= {"lda", "gaussian_nb"}


def test_a_user_triggers_from_the_form_and_watches_the_run_finish(up, page):
    up.gate.close()
    page.goto(f"{up.url}/dags/form")
    page.get_by_role("button", name="Trigger").first.click()
    form = page.get_by_role("dialog")
    for label in ("Data sets", "Learners", "Variants", "Iterations", "Cluster", "Fresh"):
        form.locator("label", has_text=label).first.wait_for()
    form.get_by_text("Compute every job again").wait_for()
    form.locator("input[name=element_iterations]").fill("1")
    form.locator("input[name=element_iterations]").blur()
    form.get_by_role("button", name="Trigger").click()
    [run] = eventually(lambda: up.runs("form"))
    assert run["conf"]["iterations"] == 1

    page.goto(f"{up.url}/dags/form/runs/{quote(run['dag_run_id'])}")
    page.get_by_role("link", name="Report", exact=True).click()
    tab = page.frame_locator("iframe").locator("body")
    overview = page.context.new_page()
    overview.goto(f"{up.url}/benchgrid/")
    overview.evaluate("window.isSamePage = true")
    card = overview.locator("#study-form")
    for view in (card, tab):
        for text in ("2 of 3 jobs, 1 failed", "Leaderboard so far", "<b>nb</b>", "out of <luck>"):
            expect(view).to_contain_text(text, **SOON)

    up.gate.open()
    expect(card.locator(".headline")).to_be_visible(**SOON)
    expect(card.locator("header .badge")).to_have_text("narrowed")
    assert overview.evaluate("window.isSamePage")
    expect(tab.locator("#answer")).to_be_visible(**SOON)
    expect(tab).to_contain_text("<b>nb</b>")
    assert up.outcome(run_path(run)) == "success"
    overview.close()


def test_without_a_login_every_route_refuses(up, terminal_run):
    known = {"name": "report.html", "run_id": terminal_run, "dag_id": "rest"}
    known["dag_run_id"] = quote(up.rest_run.rpartition("/")[2])
    known |= {"sha256": "0" * 64, "action_id": "0" * 32}
    assert len(ROUTES) >= 20
    for method, path in ROUTES:
        address = path.replace("/studies/{name}", "/studies/rest").replace(":path", "").format(**known)
        reply = httpx.request(method, f"{up.url}/benchgrid{address}", headers={"X-Requested-With": "test"})
        assert (reply.status_code, "lda" in reply.text) == (401, False), address
        # With a login it is answered, though a change without its form or file is turned down.
        reply = up.pages.request(method, address, headers={"X-Requested-With": "test"})
        has_all_it_needs = not re.search("sha256|action_id|accept|fit|csv", path) and (method, path) != (
            "post",
            "/new",
        )
        assert reply.status_code in ((200, 204) if has_all_it_needs else (400, 404, 409)), address


def test_no_address_reaches_a_file_outside_the_reports(up, terminal_run):
    secrets = up.home.airflow / "secrets.json"
    (up.home.report("terminal", terminal_run).parent / "tables" / "link.csv").symlink_to(secrets)
    upwards = quote("../../../airflow/secrets.json", safe="")
    for address in (
        f"/runs/{terminal_run}/files/{upwards}",
        f"/runs/{terminal_run}/files/{quote(str(secrets), safe='')}",
        f"/runs/{terminal_run}/files/{secrets}",
        f"/runs/{terminal_run}/files/tables/link.csv",
        "/runs/%2E%2E/files/format-version",
        f"/studies/{upwards}",
        f"/report/form/{upwards}",
        "/report/..%2Fairflow/secrets.json",
    ):
        assert up.pages.get(address).status_code == 404, address


def test_no_process_is_left_after_sigterm(up):
    up.gate.close()
    earlier = set(up.gate.held())
    up.trigger("held")
    worker = psutil.Process(eventually(lambda: set(up.gate.held()) - earlier).pop())
    assert up.stop(signal.SIGTERM) == []
    assert not worker.is_running()
