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
from benchgrid_airflow._internals import DagRunStatus
from benchgrid_airflow._page import background_refresh
from benchgrid_airflow._page.comparison import compare_runs
from benchgrid_airflow._page.overview import Overview
from benchgrid_airflow._page.rendering import render
from benchgrid_airflow._page.stored_results import stored_results
from tests.support import synthetic
from tests.support.studies import compute, plan_run, write_study


def rendered(template, **values):
    request = Request({"type": "http", "root_path": "/benchgrid", "headers": []})
    return render(request, template, may_edit=lambda name: True, may_create=True, **values).body.decode()


def index(home):
    return rendered("index", studies=Overview(home).studies(lambda name: True))


def compared(home, *run_ids):
    runs = [Overview(home).run(run_id) for run_id in run_ids]
    return text(rendered("compare", studies=[], runs=runs, comparison=compare_runs(home, *run_ids)))


def text(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page[page.index("<main") :])).split())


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
    assert len(re.findall(r"finished \S+ \S+ UTC an import", text(index(home)))) == 2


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
    home = Home.open(tmp_path / "released" / "home")
    run_ids = sorted(stored_results(home).runs)
    assert "Rank in B" in compared(home, run_ids[0], run_ids[-1])


def test_two_runs_side_by_side_show_the_data_settings_and_scores_that_differ(home):
    learners = {"old": synthetic.Learner(), "kept": synthetic.Learner()}
    first = synthetic.add_run(home, synthetic.Study(learners))
    learners["new"] = learners.pop("old")
    second = synthetic.add_run(home, synthetic.Study(learners, rows=2000, seed=2, description="Edited."))
    page = compared(home, first, second)
    for expected in ("iris Rows 1,000 2,000", "-# Made-up results. +# Edited.", "seed", "are not tested"):
        assert expected in page
    assert re.search(r"kept 0\.\d+ 0\.\d+ [-+]0\.\d+ \d \d", page)
    assert "The data are the same." in compared(home, first, first)


def test_a_dag_that_is_paused_after_its_last_job_says_so(home):
    run_id = compute(home, write_study(home.studies), workers=1).run_id
    status = DagRunStatus("running", is_paused=True, is_stale=False)
    page = rendered("dag_run", run=Overview(home).run(run_id), failure=None, has_report=False, dag_run=status)
    assert "2 of 2 jobs are done. The DAG is paused. Unpause it to get the report." in text(page)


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
