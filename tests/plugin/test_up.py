"""The embedded Airflow with its real scheduler. The tests share one, as starting it takes a while."""

import json
import os
import signal
from contextlib import suppress
from urllib.parse import quote

import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from bench._home import Home
from tests.support.airflow_up import Up
from tests.support.needs import program
from tests.support.studies import benchgrid, rows, wait_for, write_study

MY_LEARNER = """
from sklearn.naive_bayes import GaussianNB

class Mine(GaussianNB):
    def predict(self, X):
        return super().predict(X) {}
"""
FOLLOWER = """
from airflow.sdk import DAG, Asset, task

with DAG("follower", schedule=[Asset("benchgrid-rest")]):

    @task
    def follow(triggering_asset_events):
        return triggering_asset_events[Asset("benchgrid-rest")][-1].extra["jobs"]

    follow()
"""


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    home = Home.open(tmp_path_factory.mktemp("up") / "home")
    write_study(home.studies, name="rest", learners=["lda", "gaussian_nb"])
    write_study(home.studies, name="form", learners=["lda", {"name": "<b>knn</b>", "use": "knn"}])
    write_study(home.studies, name="typo", learners=["lad"])
    (home.airflow / "dags").mkdir(parents=True)
    (home.airflow / "dags" / "follower.py").write_text(FOLLOWER)
    clean = {
        name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "BENCHGRID"))
    }
    up = Up(home, clean | {"BENCHGRID_MIRROR": "file:///no-mirror-was-set-up"})
    try:
        up.start()
        yield up
    finally:
        up.stop()


def test_a_study_triggered_through_rest_reaches_duckdb_and_a_following_dag(up):
    up.wait_for_dag("follower")
    run = up.trigger("rest", learners=["lda"])
    assert up.outcome(run) == "success"
    found = rows("SELECT learner, iteration, status FROM results WHERE study = 'rest' ORDER BY 2", up.home)
    assert found == [("lda", 0, "ok"), ("lda", 1, "ok")]
    assert "2 of 2 jobs" in up.log(run, "wait")
    [followed] = wait_for(lambda: [each for each in up.runs("follower") if each["state"] == "success"])
    told = up.api.get(
        f"/dags/follower/dagRuns/{followed['dag_run_id']}/taskInstances/follow/xcomEntries/return_value"
    )
    assert told.json()["value"] == 2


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


def test_the_form_only_chooses_among_known_names(up):
    up.wait_for_dag("rest")
    for conf in ({"learners": ["os.system"]}, {"cluster": "../other"}, {"datasets": ["/etc/passwd"]}):
        assert up.api.post("/dags/rest/dagRuns", json={"logical_date": None, "conf": conf}).status_code == 400
    run = up.trigger("rest", lerners=["lda"])
    assert up.outcome(run) == "failed"
    assert "Did you mean 'learners'?" in up.log(run, "choose_datasets")


def test_a_user_triggers_from_the_form_and_reads_the_report_in_its_tab(up):
    up.wait_for_dag("form")
    with sync_playwright() as playwright:
        arguments = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        page = playwright.chromium.launch(executable_path=program("chromium"), args=arguments).new_page()
        page.set_default_timeout(120_000)
        page.route(lambda url: not url.startswith(up.url), lambda route: route.abort())
        page.goto(up.url)
        page.locator("input[name=username]").fill("admin")
        page.locator("input[name=password]").fill(up.password)
        page.locator("button[type=submit]").click()
        page.get_by_role("link", name="Dags", exact=True).first.wait_for()
        page.goto(f"{up.url}/dags/form")
        page.get_by_role("button", name="Trigger").first.click()
        form = page.get_by_role("dialog")
        for label in ("Data sets", "Learners", "Variants", "Iterations", "Cluster", "Fresh"):
            form.locator("label", has_text=label).first.wait_for()
        form.get_by_text("Compute every job again").wait_for()
        form.locator("input[name=element_iterations]").fill("1")
        form.locator("input[name=element_iterations]").blur()
        form.get_by_role("button", name="Trigger").click()

        [run] = wait_for(lambda: up.runs("form"))
        assert run["conf"]["iterations"] == 1
        assert up.outcome(f"/dags/form/dagRuns/{run['dag_run_id']}") == "success"
        page.goto(f"{up.url}/dags/form/runs/{quote(run['dag_run_id'])}")
        page.get_by_role("link", name="Report", exact=True).click()
        report = page.frame_locator("iframe").locator("body")
        expect(report).to_contain_text("Leaderboard", timeout=120_000)
        expect(report).to_contain_text("<b>knn</b>")

    address = f"{up.url}/benchgrid/report/form/{quote(run['dag_run_id'])}"
    assert httpx.get(address).status_code == 401
    assert up.api.get(address).status_code == 200
    for outside in (
        "form/..%2F..%2Fairflow%2Fsecrets.json",
        "..%2Fairflow/secrets.json",
        "form/%2Fetc%2Fpasswd",
    ):
        assert up.api.get(f"{up.url}/benchgrid/report/{outside}").status_code == 404


def test_a_scheduled_study_runs_by_itself_and_names_what_got_worse(up):
    source = up.home.studies / "mine.py"
    source.write_text(MY_LEARNER.format(""))
    write_study(
        up.home.studies,
        name="weekly",
        learners=["lda", "mine.Mine"],
        resampling={"iterations": 5},
        schedule="20s",
        fail_on_regression=True,
    )
    wait_for(lambda: list(up.home.runs.glob("*/work/code/mine.py")), 300)
    source.write_text(MY_LEARNER.format("* 0"))
    wait_for(lambda: len([run for run in up.runs("weekly") if run["end_date"]]) >= 2, 600)
    up.api.patch("/dags/weekly", json={"is_paused": True})

    first, second, *_ = up.runs("weekly")
    assert [(run["run_type"], run["state"]) for run in (first, second)] == [
        ("scheduled", "success"),
        ("scheduled", "failed"),
    ]
    assert first["end_date"] <= second["start_date"]
    log = json.loads(up.log(f"/dags/weekly/dagRuns/{second['dag_run_id']}", "report"))["content"]
    [alarm] = [line["event"] for line in log if line.get("level") == "error" and "worse" in line["event"]]
    assert "Mine" in alarm
    assert "code" in alarm
    assert "lda" not in alarm
    computed = rows(
        "SELECT learner, count(*) FROM history WHERE study = 'weekly' AND computed_by = run_id "
        "AND run_id > (SELECT min(run_id) FROM runs WHERE study = 'weekly') GROUP BY 1",
        up.home,
    )
    assert computed == [("Mine", 5)]


def test_run_works_beside_it(up, monkeypatch):
    monkeypatch.setenv("BENCHGRID_HOME", str(up.home.root))
    before = len(up.runs("rest"))
    assert "gaussian_nb" in benchgrid("run", "rest").stdout
    assert len(up.runs("rest")) == before
    assert "running already" in benchgrid("up", expect=2).stderr


def test_no_process_is_left_after_sigterm_or_sigint(up, gate):
    gate.close()
    write_study(up.home.studies, name="held", learners=[gate.learner])
    up.trigger("held")
    worker = psutil.Process(wait_for(gate.held, 300)[0])
    assert up.stop(signal.SIGTERM) == []
    assert not worker.is_running()
    up.start()
    assert up.stop(signal.SIGINT) == []
    assert up.process.returncode == 0
