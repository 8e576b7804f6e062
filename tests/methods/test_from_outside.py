"""Whole runs with a user's own metric, step and learner."""

import json

import numpy as np
import pandas as pd
import pytest

import bench
from tests.methods import outside
from tests.support.studies import compute, rows

PROFIT = {"use": "outside.profit", "needs": "labels", "higher_is_better": True}


def test_a_metric_a_step_and_a_learner_reach_sql_and_the_report(customers):
    study = customers(
        metric=PROFIT,
        learners=["lda", {"name": "mine", "use": "outside.Plain"}],
        steps={"clip": {"use": "outside.Clip", "tune": {"quantile": {"low": 0.8, "high": 1}}}},
        variants=["none", "scale+clip"],
    )
    result = bench.run(study, workers=1)
    jobs = bench.sql("FROM predictions").groupby("job_key")
    expected = {key: outside.profit(job["truth"], job["predicted"]) for key, job in jobs}
    assert len(expected) == 8
    assert dict(rows("SELECT job_key, value FROM scores WHERE metric = 'profit'")) == pytest.approx(expected)
    means = rows(
        "SELECT avg(value) FROM scores WHERE metric = 'profit' GROUP BY learner, variant ORDER BY 1 DESC"
    )
    assert list(result.leaderboard["score"]) == pytest.approx([mean for (mean,) in means])
    # The metric judges labels, so it chooses the threshold, and the search goes by the probabilities.
    assert rows("SELECT DISTINCT tuned_by FROM history WHERE variant != 'none'") == [("cross_entropy",)]
    assert rows("SELECT count(threshold) FROM results WHERE learner = 'lda'") == [(4,)]
    assert rows("SELECT count(*) FROM preprocessing_effects WHERE variant = 'scale+clip'") == [(2,)]
    page = result.report.read_text()
    assert all(name in page for name in ("profit", "mine", "scale+clip"))


def test_changing_the_metric_computes_only_the_jobs_that_go_by_it(home, customers, tmp_path):
    learners = [{"use": name, "threshold": False} for name in ("lda", "rpart")]
    assert compute(home, customers(learners=learners)).to_compute == 4
    cost = {"cost": {"yes": {"no": 10}, "no": {"yes": 1}}}
    assert compute(home, customers(learners=learners, metric=cost)).to_compute == 2
    by_hand = """SELECT job_key, avg(CASE WHEN truth = predicted THEN 0 WHEN truth = 'yes' THEN 10 ELSE 1 END)
        FROM predictions GROUP BY 1"""
    assert dict(rows("SELECT job_key, value FROM scores WHERE metric = 'cost'")) == pytest.approx(
        dict(rows(by_hand))
    )

    def to_compute(**settings):
        forecast = bench.plan(customers(learners=learners, **settings))
        return forecast.jobs - forecast.finished

    assert to_compute(metric="mcc", tuning={"evaluations": 3, "metric": "error"}) == 0
    assert to_compute(metric=cost | {"name": "renamed"}) == 0
    assert compute(home, customers(learners=learners, metric="recall")).to_compute == 2
    assert compute(home, customers(learners=["lda", "rpart"], metric=cost)).to_compute == 4
    assert (
        to_compute(metric="recall", datasets=[{"path": "customers.csv", "target": "y", "positive": "no"}])
        == 2
    )


def test_an_edited_metric_gives_new_scores_without_a_job(home, customers, tmp_path):
    study = customers(metric={"use": "outside.sharpness", "needs": "probabilities", "higher_is_better": True})
    compute(home, study)
    [(before,)] = rows("SELECT avg(value) FROM scores WHERE metric = 'sharpness'")
    module = tmp_path / "outside.py"
    module.write_text(module.read_text().replace("probabilities.max", "probabilities.min"))
    assert compute(home, study).to_compute == 0
    assert rows("SELECT avg(value) FROM scores WHERE metric = 'sharpness'") == [(pytest.approx(1 - before),)]


def test_a_frame_keeps_names_types_and_missing_values_and_its_names_count_in_the_key(
    home, customers, tmp_path
):
    table = pd.read_csv(tmp_path / "customers.csv")
    table["since"] = pd.date_range("2020-01-01", periods=len(table)).strftime("%Y-%m-%d")
    table["note"] = [f"called back about offer {row}" for row in range(len(table))]
    table.to_csv(tmp_path / "customers.csv", index=False)
    spy = {"use": "outside.FrameSpy", "input": "frame", "params": {"log": str(tmp_path / "seen")}}
    study = customers(learners=[spy, "naiveBayes"], variants=["scale"])
    assert compute(home, study).failed == 0
    assert json.loads((tmp_path / "seen").read_text()) == {
        "job": ["category", False],
        "age": ["float64", True],
        "calls": ["float64", False],
        "since": ["datetime64[us]", False],
        "note": ["str", False],
    }
    table.rename(columns={"age": "years"}).to_csv(tmp_path / "customers.csv", index=False)
    assert compute(home, study).to_compute == 2
    assert "years" in json.loads((tmp_path / "seen").read_text())


def test_a_learners_process_wide_settings_reach_no_other_learner(home, customers, tmp_path):
    (tmp_path / "loud.py").write_text("import os\nos.environ['MEDDLED'] = 'yes'\nfrom outside import Plain\n")
    learners = ["outside.Meddler", "loud.Plain", "outside.Sensitive", "gaussian_nb"]
    compute(home, customers(learners=learners), workers=1)
    assert rows("SELECT DISTINCT status, message FROM results") == [("ok", None)]
    assert rows("SELECT count(DISTINCT (iteration, auc)) FROM results WHERE learner != 'Meddler'") == [(2,)]
    [(diagnostics,)] = rows("SELECT DISTINCT warnings FROM history WHERE learner = 'Sensitive'")
    assert np.array_equal(diagnostics, ["UserWarning: a remark"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "pr-auc"}, "metric: .*Did you mean 'pr_auc'"),
        ({"metric": {"cost": {"yse": {"no": 3}}}}, "customers: metric cost: .*Did you mean 'yes'"),
        ({"metric": {"use": "outside.profit"}}, "say which way is good"),
        ({"metric": PROFIT | {"use": "outside.sharpness"}}, "called with the true labels and the predicted"),
        ({"metric": PROFIT | {"name": "auc"}}, "another `name`"),
        ({"metric": "recall", "datasets": ["sklearn-iris"]}, "Name it with `positive`"),
        ({"learners": [{"use": "logistic", "params": {"C": -1}}]}, "'C' parameter"),
        (
            {"learners": [{"use": "decision_tree", "params": {"class_weight": {"yess": 3}}}]},
            "Did you mean 'yes'",
        ),
        ({"learners": [{"use": "outside.picking", "params": {"columns": ["age"]}}]}, "Add `input: frame`"),
        ({"learners": ["outside.by_type"]}, "Add `input: frame`"),
        ({"compare": {"control": "lad"}}, "compare: control: .*Did you mean 'lda'"),
        ({"steps": {"clip": "outside.Clip"}}, "clip is in no variant"),
        ({"steps": {"clip": "outside.Plain"}, "variants": ["clip"]}, "neither a transformer"),
        ({"steps": {"clip": "outside.Clip"}, "variants": ["scale+clp"]}, "Did you mean 'clip'"),
        ({"steps": {"pca": "outside.Clip"}}, "built-in step"),
        ({"steps": {"clip": {"use": "outside.Clip", "parms": {}}}}, "steps.clip: .*Did you mean 'params'"),
        ({"steps": {"ro": {"alpha": 0.2}}}, "steps: ro: alpha must be"),
        ({"steps": {"ro": {"alfa": 0.7}}}, "Did you mean 'alpha'"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_mistake_stops_the_plan(customers, settings, message):
    with pytest.raises(bench.InputError, match=message):
        bench.plan(customers(**settings))


def test_picking_by_position_must_say_whether_before_or_after_one_hot_coding(customers):
    picking = {"use": "outside.picking", "params": {"columns": [1]}}
    with pytest.raises(bench.InputError, match="picks columns by position"):
        bench.plan(customers(learners=[picking]))
    for form in ("frame", "matrix"):
        assert not bench.plan(customers(learners=[picking | {"input": form}])).warnings
    assert not bench.plan(customers(learners=[picking], datasets=["sklearn-iris"])).warnings
