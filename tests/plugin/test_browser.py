"""Whole jobs in a real browser, inside Airflow's own UI, with no command but `up`."""

import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import yaml
from playwright.sync_api import expect

from bench._home import Home
from bench._model.files import load_model
from benchgrid_airflow._actions.store import ACTIONS_DAG
from tests.support.airflow_up import PATIENCE_SECONDS, Up, eventually, run_path
from tests.support.weekly import Weekly, deliveries

pytestmark = pytest.mark.slow_fault

SOON = {"timeout": PATIENCE_SECONDS * 1000}
BY_SCRIPT = {"X-Requested-With": "test"}
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    up = Up(Home.open(tmp_path_factory.mktemp("browser") / "home"))
    up.environment["AIRFLOW__BENCHGRID__MAX_UPLOAD_MIB"] = "1"
    up.home.studies.mkdir()
    weekly = Weekly(up.home, up.home.studies)
    weekly.path.write_text(yaml.safe_dump(weekly.settings))
    try:
        up.start()
        yield up
    finally:
        up.stop()


@pytest.fixture(scope="module")
def page(up):
    with up.browser() as page:
        errors = []
        page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        yield page
        assert errors == []


def results(up, page):
    page.goto(f"{up.url}/plugin/benchgrid")
    return page.frame_locator("iframe")


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value.path()


def customers(rows, seed):
    random = np.random.default_rng(seed)
    spent, calls = random.normal(50, 15, rows).round(2), random.poisson(3, rows)
    has_left = (50 - spent) / 8 + (calls - 3) + random.normal(size=rows) > 0
    return pd.DataFrame(
        {
            "customer": [f"C{seed}{number:04}" for number in range(rows)],
            "<b>spent</b>": spent,
            "calls": calls,
            "shoe size": random.integers(36, 46, rows),
            # Only the user knows whether the day or the month comes first.
            "joined": [f"{a:02}/{b:02}/2024" for a, b in random.integers(1, 13, (rows, 2))],
            "left": np.where(has_left, "yes", "no"),
        }
    )


def test_from_a_csv_file_to_downloaded_predictions(up, page, tmp_path):
    customers(150, seed=1).to_csv(tmp_path / "churn 2024.csv", index=False)
    view = results(up, page)
    view.get_by_role("link", name="New study").click()
    view.get_by_label("Table").set_input_files(tmp_path / "churn 2024.csv")
    view.get_by_role("button", name="Upload").click()
    view.get_by_role("radio", name="left").check()
    view.get_by_role("button", name="Continue").click()
    view.get_by_role("radio", name="date_order: dmy").check()
    view.get_by_role("button", name="Continue").click()

    expect(view.get_by_role("checkbox", name="<b>spent</b>")).to_be_checked(**SOON)
    expect(view.get_by_role("checkbox", name="customer")).not_to_be_checked()
    for column in ("shoe size", "joined"):
        view.get_by_role("checkbox", name=column).uncheck()
    name, create = view.get_by_label("Name of the study"), view.get_by_role("button", name="Create and run")
    expect(name).to_have_value("churn-2024")
    name.fill("ETA")
    create.click()
    expect(view.get_by_text("That name is taken")).to_be_visible(**SOON)
    name.fill("churn")
    create.click()

    view.get_by_role("button", name="Fit a model").click(**SOON)
    view.get_by_role("link", name="Back to the study").click()
    model = downloaded(page, view.get_by_role("link", name="Download model"))
    assert list(load_model(model).feature_names_in_) == ["<b>spent</b>", "calls"]

    new_rows = customers(200, seed=2)
    new_rows[["customer", "<b>spent</b>", "calls"]].to_csv(tmp_path / "new.csv", index=False)
    view.get_by_label("New rows").set_input_files(tmp_path / "new.csv")
    view.get_by_role("button", name="Predict").click()
    predictions = pd.read_csv(downloaded(page, view.get_by_role("link", name="Download the predictions")))
    assert predictions["customer"].tolist() == new_rows["customer"].tolist()
    assert (predictions["predicted"] == new_rows["left"]).mean() > 0.8

    new_rows.assign(calls=None).to_csv(tmp_path / "blank.csv", index=False)
    view.get_by_role("link", name="Back to the study").click()
    view.get_by_label("New rows").set_input_files(tmp_path / "blank.csv")
    view.get_by_role("button", name="Predict").click()
    expect(view.locator("main")).to_contain_text("blank.csv looks broken", **SOON)
    view.get_by_role("button", name="Predict all the same").click()
    expect(view.get_by_role("link", name="Download the predictions")).to_be_visible(**SOON)


def trigger(up, page, table):
    """Let the week's data arrive, press Trigger, and return the DAG run once it has ended."""
    table.to_csv(up.home.studies / "deliveries.csv", index=False)
    up.wait_for_dag("eta")
    earlier = len(up.runs("eta"))
    page.goto(f"{up.url}/dags/eta")
    page.get_by_role("button", name="Trigger").first.click()
    page.get_by_role("dialog").get_by_role("button", name="Trigger").click()
    [run] = map(run_path, eventually(lambda: up.runs("eta")[earlier:]))
    assert up.outcome(run) == "success"
    return up.api.get(run).json()


def test_an_alarm_its_acceptance_a_promotion_and_a_rollback(up, page):
    in_place = up.home.studies / "eta.model"
    assert "Published ridge" in trigger(up, page, deliveries(42))["note"]
    first_model = in_place.read_bytes()
    wet = deliveries(49)
    wet.loc[wet.index >= 42, "rain"] += 6
    alarmed = trigger(up, page, wet)
    assert "Nothing was published, as an alarm about the data is open" in alarmed["note"]

    view = results(up, page)
    expect(view.locator("#study-eta .runs")).to_contain_text("Nothing was published, as an alarm", **SOON)
    view.get_by_role("link", name="accept these alarms").click()
    view.get_by_label("Comment").fill("A <i>wet</i> week")
    view.get_by_role("button", name="Accept 2 alarms").click()
    view.get_by_role("link", name="Back to the study").click()
    expect(view.locator(".runs")).to_contain_text("alarm accepted", **SOON)
    expect(view.locator("main")).to_contain_text("were accepted by admin")
    expect(view.locator("main")).to_contain_text("A <i>wet</i> week")
    view.get_by_title(f"DAG run {alarmed['dag_run_id']}").click()
    page.get_by_role("link", name="Report", exact=True).click()
    expect(page.frame_locator("iframe").locator("main")).to_contain_text("were accepted by admin", **SOON)

    # The report takes Airflow's theme, whatever the system's is.
    report = page.frame_locator("iframe").frame_locator("iframe").locator("html")
    for theme, colour in (("dark", "rgb(14, 20, 36)"), ("light", "rgb(255, 255, 255)")):
        page.evaluate(f"localStorage.setItem('theme', '{theme}')")
        page.reload()
        expect(report).to_have_css("background-color", colour, timeout=60_000)

    assert "Published ridge" in trigger(up, page, wet)["note"]
    assert in_place.read_bytes() != first_model
    page.goto(f"{up.url}/dags/eta/plugin/results")
    old = view.locator(f"#model-{hashlib.sha256(first_model).hexdigest()[:12]}")
    old.get_by_text("Roll back to this model").click()
    old.get_by_label("Comment").fill("It overshoots")
    old.get_by_role("button", name="Roll back").click()
    view.get_by_role("link", name="Back to the study").click()
    expect(old.locator(".badge")).to_have_text("in place", **SOON)
    expect(view.locator(".runs")).to_contain_text("published, then rolled back")
    assert in_place.read_bytes() == first_model

    view.get_by_role("link", name="Compare the last two").click()
    expect(view.locator("main")).to_contain_text("The data are the same.", **SOON)
    view.get_by_role("link", name="SQL").click()
    view.get_by_role("textbox").fill("SELECT rolled_back_by, comment, -1 AS n, '=1' AS f FROM run_rollbacks")
    view.get_by_role("textbox").press("Control+Enter")
    table = downloaded(page, view.get_by_role("link", name="Download as CSV"))
    assert table.read_text() == "rolled_back_by,comment,n,f\nadmin,It overshoots,-1,'=1\n"

    # Clearing the rollback's DAG run does not repeat it.
    [rollback] = [run_path(run) for run in up.runs(ACTIONS_DAG) if run["dag_run_id"].startswith("rollback")]
    in_place.write_bytes(newer := (up.home.studies / "eta.previous.model").read_bytes())
    up.api.post(f"{rollback}/clear", json={"dry_run": False}).raise_for_status()
    assert (up.outcome(rollback), in_place.read_bytes()) == ("success", newer)


def test_an_endless_query_and_a_large_upload_are_stopped_while_the_pages_answer(up, page, tmp_path):
    with ThreadPoolExecutor() as pool:
        endless = [pool.submit(up.pages.get, "/sql", params={"query": ENDLESS}) for _ in range(3)]
        time.sleep(2)
        up.pages.get("/").raise_for_status()
        assert sum(reply.done() for reply in endless) <= 1
    messages = ("was stopped after 20 seconds", "2 queries are running")
    assert [sum(text in reply.result().text for reply in endless) for text in messages] == [2, 1]

    large, too_large = b"a,b\n" * 300_000, "The file is larger than 1 MiB, the limit for an upload."
    uploads = set(up.home.scratch.glob("page-uploads/*"))
    # The second does not say how long it is.
    for content in (large, iter([large])):
        reply = up.pages.post("/new", content=content, headers=BY_SCRIPT)
        assert (reply.status_code, reply.json()) == (413, {"detail": too_large})
    assert set(up.home.scratch.glob("page-uploads/*")) == uploads
    (tmp_path / "large.csv").write_bytes(large)
    view = results(up, page)
    view.get_by_role("link", name="New study").click()
    view.get_by_label("Table").set_input_files(tmp_path / "large.csv")
    view.get_by_role("button", name="Upload").click()
    expect(view.get_by_role("alert")).to_have_text(too_large)


def test_a_link_leads_a_signed_out_user_through_the_login(up, page):
    for cookies in ([], [{"name": "_token", "value": "of-another-airflow", "url": up.url}]):
        context = page.context.browser.new_context()
        context.route(lambda url: not url.startswith(up.url), lambda route: route.abort())
        context.add_cookies(cookies)
        visitor = context.new_page()
        visitor.goto(f"{up.url}/benchgrid/studies/eta")
        visitor.locator("input[name=username]").fill("admin")
        visitor.locator("input[name=password]").fill(up.password)
        visitor.locator("button[type=submit]").click()
        expect(visitor.get_by_role("heading", name="eta", exact=True)).to_be_visible(**SOON)
        context.close()


def test_no_page_is_wider_than_a_phone_and_airflow_is_healthy(up, page):
    phone = page.context.new_page()
    phone.set_viewport_size({"width": 360, "height": 740})
    for address in ("", "studies/eta", "new", "compare", "sql?query=FROM leaderboard"):
        phone.goto(f"{up.url}/benchgrid/{address}")
        assert phone.evaluate("document.documentElement.scrollWidth") <= 360, address
        assert all(line.bounding_box()["width"] > 250 for line in phone.locator(".headline").all())
    phone.close()
    health = up.api.get("/monitor/health").json()
    assert {part["status"] for part in health.values()} == {"healthy"}, json.dumps(health)
