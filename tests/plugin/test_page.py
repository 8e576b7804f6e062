"""What the results page says, rendered without Airflow. test_up.py has it in a browser."""

import html
import re
import tarfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi import Request

import bench
from bench._home import Home
from bench._runs.driving import closing
from bench._runs.housekeeping.archive import export_study, import_study
from bench._store.database import refresh_database
from benchgrid_airflow._failures import FailureLog, TaskFailure
from benchgrid_airflow._page import background_refresh
from benchgrid_airflow._page.overview import Overview
from benchgrid_airflow._page.rendering import render
from benchgrid_airflow._page.stored_results import stored_results
from tests.support import synthetic
from tests.support.studies import compute, plan_run, write_study


def index(home):
    request = Request({"type": "http", "root_path": "/benchgrid", "headers": []})
    studies = Overview(home).studies(lambda name: True)
    return render(
        request, "index", studies=studies, may_edit=lambda name: True, may_create=True
    ).body.decode()


def text(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.partition("<main>")[2])).split())


@pytest.fixture(scope="module")
def judged_by_auc(tmp_path_factory):
    """Two runs of a study from Python, which has no file in the home."""
    folder = tmp_path_factory.mktemp("page")
    home = Home.open(folder / "home")
    learners = [{"name": "<i>lda</i>", "use": "lda"}, "sklearn.dummy.DummyClassifier"]
    study = write_study(folder, learners=learners, metric="auc", description="<script>alert(1)</script>")
    return home, [bench.run(study, home=home.root) for _ in range(2)]


def test_a_study_without_a_dag_has_its_answer_and_trend_by_its_own_metric(judged_by_auc):
    home, results = judged_by_auc
    page, score = index(home), results[-1].leaderboard.score[0]
    assert f"auc of <i>lda</i>: {score:.3f} to {score:.3f} over 2 runs" in text(page)
    assert "&lt;i&gt;lda&lt;/i&gt;" in re.search('class="headline">(.*)</p>', page)[1]
    assert all(f"{result.run_id} " in text(page) for result in results)
    assert ("<i>" in page, "<script>alert" in page) == (False, False)


def test_imported_runs_are_listed(judged_by_auc, home, tmp_path):
    source, results = judged_by_auc
    export_study(source, "tiny", [result.run_id for result in results], tmp_path / "tiny.zip")
    import_study(home, tmp_path / "tiny.zip")
    assert text(index(home)).count("an import finished") == 2


@pytest.mark.parametrize(
    ("version", "headline", "choice"),
    [(1, "ranks first, with a mean error", ", error 0."), (3, "elastic_net", "elastic_net, relative_loss")],
)
def test_the_runs_of_a_release_have_their_answer_and_their_choice(tmp_path, version, headline, choice):
    with tarfile.open(Path(__file__).parents[1] / "store" / f"format-{version}.tar.gz") as archive:
        archive.extractall(tmp_path / "released", filter="data")
    page = index(Home.open(tmp_path / "released" / "home"))
    assert headline in re.search('class="headline">(.*)</p>', page)[1]
    assert choice in text(page)


def test_the_leaderboard_so_far_compares_only_the_splits_that_all_have(home):
    """The slow learner is the better one, but has so far only the splits on which everybody does badly."""

    def adjust(job):
        return {"error": (0.5 if job["iteration"] < 2 else 0.1) - (0.05 if job["learner"] == "slow" else 0)}

    def lost(job):
        return job["learner"] == "unstarted" or (job["learner"] == "slow" and job["iteration"] >= 2)

    learners = {name: synthetic.Learner() for name in ("quick", "slow", "unstarted")}
    run_id = synthetic.add_run(
        home, synthetic.Study(learners, adjust=adjust), lost=lost, state="running", stages=()
    )
    background_refresh.main([run_id])
    so_far = stored_results(home).provisional_leaderboard(run_id)
    assert (so_far.metric, so_far.splits) == ("error", 2)
    assert [(row.pipeline.learner, row.score, row.done) for row in so_far.rows] == [
        ("slow", pytest.approx(0.45), 2),
        ("quick", pytest.approx(0.5), 10),
        ("unstarted", None, 0),
    ]


def test_no_targets_unit_decides_the_leaderboard_so_far(home, tmp_path):
    """A line fits two of the tables better. The third has a bend, and is in millions."""
    x = np.linspace(-1, 1, 60)
    noise = np.random.default_rng(0).normal(0, 0.3, (3, 60))
    for number, y in enumerate([x + noise[0], noise[1] - x, 1e6 * (np.abs(4 * x) + noise[2])]):
        pd.DataFrame({"x": x, "y": y}).to_csv(tmp_path / f"t{number}.csv", index=False)
    datasets = [{"path": f"t{number}.csv", "target": "y"} for number in range(3)]
    learners = ["sklearn.linear_model.LinearRegression", "sklearn.tree.DecisionTreeRegressor"]
    run_id = compute(home, write_study(tmp_path, datasets=datasets, learners=learners), workers=1).run_id
    so_far = stored_results(home).provisional_leaderboard(run_id)
    assert so_far.metric == "rank"
    assert [(row.pipeline.learner, row.score) for row in so_far.rows] == [
        ("LinearRegression", pytest.approx(4 / 3)),
        ("DecisionTreeRegressor", pytest.approx(5 / 3)),
    ]


def test_a_failed_dag_run_is_an_alert_until_another_run_begins_and_stays_among_the_runs(home):
    study = write_study(home.studies)
    failure = {"task_id": "plan", "message": "no column 'lefft'", "is_alarm": False}
    FailureLog(home, "tiny").add(TaskFailure(dag_run_id="manual__1", failed_at=time.time(), **failure))
    assert "DAG run manual__1 failed in plan. no column 'lefft'" in text(index(home))
    run_id = plan_run(home, study)
    assert "failed in plan" not in index(home)
    assert "It failed before it had a plan: no column 'lefft'" in text(index(home))
    closing.cancel(home, run_id)
    refresh_database(home)
    assert "The newest run is cancelled." in text(index(home))


def test_a_run_that_nobody_drives_is_stalled(home):
    run_id = plan_run(home, write_study(home.studies))
    assert "tiny running" in text(index(home))
    closing.detach(home, run_id)
    assert "tiny stalled" in text(index(home))
    assert "no command is attached" in text(index(home))
