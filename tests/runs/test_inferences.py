"""What a study has inferred stays, and an edit while its run is detached makes a new plan."""

import json

import numpy as np
import pandas as pd
import pytest

import bench
from bench._runs.driving import closing, finishing
from tests.support.studies import compute, plan_run, rows, troubled, write_study


def write_table(folder, labels):
    x = np.random.default_rng(0).normal(size=len(labels)) + pd.factorize(np.asarray(labels), sort=True)[0] % 3
    pd.DataFrame({"x": x.round(3), "y": labels}).to_csv(folder / "t.csv", index=False)


def study(folder, **settings):
    dataset = {"path": "t.csv", "target": "y"} | settings.pop("dataset", {})
    return write_study(folder, datasets=[dataset], learners=["baseline"], **settings)


def newest():
    [(task, positive, metric)] = rows(
        "SELECT task, positive, r.metric FROM datasets JOIN runs r USING (run_id)"
    )
    return task, positive, json.loads(metric)["name"]


@pytest.mark.filterwarnings("ignore:The benchmark did not")
def test_the_metric_and_the_positive_class_stay_until_the_study_states_them(home, tmp_path):
    write_table(tmp_path, ["red"] * 45 + ["blue"] * 55)
    compute(home, study(tmp_path))
    assert newest() == ("classification", "red", "error")
    write_table(tmp_path, ["red"] * 90 + ["blue"] * 10)
    finishing.analyse(home, compute(home, study(tmp_path)).run_id)
    assert newest() == ("classification", "red", "error")
    assert bench.fit(study(tmp_path)).estimate_["metric"] == "error"
    compute(home, study(tmp_path, dataset={"positive": "blue"}))
    assert newest() == ("classification", "blue", "auc")


def test_a_target_that_contradicts_the_task_raises_an_alarm(home, tmp_path):
    for labels in (np.arange(200) / 7, np.arange(200) % 2):
        write_table(tmp_path, labels)
        finishing.analyse(home, compute(home, study(tmp_path, schedule="@weekly")).run_id)
        assert newest() == ("regression", None, "rmse")
    assert any("The task stays regression" in text for (text,) in rows("SELECT message FROM alarms"))


@pytest.mark.parametrize(
    ("edit", "is_the_same"),
    [
        ({"description": "new words"}, True),
        ({"dataset": {"positive": "blue"}}, False),
        ({"explain": {"importance": True}}, False),
        ({"explain": {"by": ["x"]}}, False),
    ],
)
def test_a_detached_run_is_taken_up_only_by_its_own_plan(home, tmp_path, edit, is_the_same):
    write_table(tmp_path, ["red"] * 45 + ["blue"] * 55)
    first = plan_run(home, study(tmp_path))
    closing.detach(home, first)
    assert (plan_run(home, study(tmp_path, **edit)) == first) == is_the_same


def test_a_run_that_ranks_nothing_is_no_success(tmp_path):
    with pytest.raises(bench.IncompleteRunError, match="No job succeeded"):
        bench.run(write_study(tmp_path, learners=[troubled("raise")]), workers=1)


def test_a_metric_that_refuses_one_learner_leaves_the_others_ranked(home, tmp_path):
    write_table(tmp_path, np.exp(np.arange(200) / 40))
    below_zero = {"name": "negative", "use": "sklearn.dummy.DummyRegressor"}
    below_zero["params"] = {"strategy": "constant", "constant": -1}
    settings = {"datasets": [{"path": "t.csv", "target": "y"}], "metric": "neg_mean_gamma_deviance"}
    finishing.analyse(
        home, compute(home, write_study(tmp_path, learners=["baseline", below_zero], **settings)).run_id
    )
    assert rows("SELECT learner, rank FROM leaderboard") == [("baseline", 1), ("negative", None)]
