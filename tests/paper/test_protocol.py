"""A published protocol: its folds, its metrics, and its scores."""

import numpy as np
import pandas as pd
import pytest

import bench
from bench._errors import InputError
from bench._runs.housekeeping import replay
from bench._sources.fold_files import read_splits
from tests.support.studies import compute, plan_run, rows, write_study

METRICS = {"binary": "auc", "multiclass": "log_loss", "regression": "rmse"}
LINEAR = {
    "name": "linear",
    "use": {
        "classification": "sklearn.linear_model.LogisticRegression",
        "regression": "sklearn.linear_model.Ridge",
    },
}


def test_each_problem_type_has_its_metric_and_class_on_the_files_folds(home, tmp_path, tables):
    tuned = {"use": "elastic_net", "tuning": {"evaluations": 2}}
    compute(
        home, write_study(tmp_path, datasets=list(tables.values()), learners=[LINEAR, tuned], metric=METRICS)
    )

    assert rows("SELECT DISTINCT status FROM results") == [("ok",)]
    by = "SELECT DISTINCT dataset, tuned_by FROM history WHERE learner = 'elastic_net' ORDER BY 1"
    assert rows(by) == [("number", "rmse"), ("three", "cross_entropy"), ("two", "auc")]
    folds = pd.read_csv(tmp_path / "folds.csv")
    tested = """SELECT list(test_row ORDER BY test_row) FROM predictions
        WHERE (dataset, learner) = ('two', 'linear')"""
    assert [list(each) for (each,) in rows(f"{tested} GROUP BY iteration ORDER BY iteration")] == [
        list(np.flatnonzero(folds[repeat] == fold)) for repeat in folds for fold in range(3)
    ]
    for key, params in rows("SELECT job_key, params FROM results WHERE iteration = 4"):
        assert replay.replay(*replay.find_job(home, key)[1:])["params"] == params


@pytest.mark.parametrize(
    ("text", "tested"),
    [
        ("fold\n1\n2\n10\n1\n", [[0, 3], [1], [2]]),
        ("0\n1\n0\n1\n", [[0, 2], [1, 3]]),
        ("0,1\n0,1\n1,1\n0,0\n1,0\n", [[0, 2], [1, 3], [2, 3], [0, 1]]),
        (",r\n0,0\n1,1\n2,0\n3,1\n", [[0, 2], [1, 3]]),
        ("r;s\nTrain;-1\nTest;0\nTrain;0\nTrain;-1\n", [[1], [1, 2]]),
        ("\ufeffr\r\n0.0\r\n1.0\r\n0.0\r\n1.0\r\n", [[0, 2], [1, 3]]),
    ],
)
def test_folds_are_read_as_people_save_them(tmp_path, text, tested):
    (tmp_path / "folds.csv").write_text(text, newline="")
    splits = read_splits(tmp_path / "folds.csv", 4, "table.csv")
    assert [list(test) for _, test in splits] == tested
    assert all(sorted([*train, *test]) == [0, 1, 2, 3] for train, test in splits)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("r\n0\n1\n0\n", "has 3 rows, and table.csv has 4"),
        ("r,s\n0,0\n1,\n0,1\n1,1\n", "'s' has no fold"),
        ("r\n1\n1\n1\n1\n", "has one value"),
        ("r\n0.5\n0.1\n0.5\n0.1\n", "whole number"),
        ("row,r\n3,0\n0,1\n2,0\n1,1\n", "matched to rows by position"),
    ],
)
def test_a_file_that_is_no_folds_is_refused(tmp_path, text, message):
    (tmp_path / "folds.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_splits(tmp_path / "folds.csv", 4, "table.csv")


PUBLISHED = """dataset,method,error
two,strong,0.01
three,strong,0.1
number,strong,10
two,weak,0.49
three,weak,2.5
number,weak,900
two,mixed,0.0
three,mixed,3
number,mixed,1000
two,only classes,0.2
three,only classes,0.2
number,only classes,NA
elsewhere,strong,0.3
"""


def external_study(folder, tables, published=PUBLISHED, **settings):
    (folder / "published.csv").write_text(published)
    external = {"path": "published.csv", "score": "error", "iteration": 0} | settings
    return write_study(
        folder,
        datasets=list(tables.values()),
        learners=[LINEAR, "baseline"],
        metric=METRICS,
        external_scores=external,
    )


def test_published_scores_are_ranked_on_the_shared_split_as_by_hand(tmp_path, tables):
    result = bench.run(external_study(tmp_path, tables))

    ours = result.scores.query("iteration == 0")
    metric_of = {"two": "auc", "three": "cross_entropy", "number": "rmse"}
    ours = ours[ours.metric == ours.dataset.map(metric_of)].rename(columns={"learner": "method"})
    ours = ours.assign(error=ours.value.where(ours.metric != "auc", 1 - ours.value))
    errors = pd.concat([ours, pd.read_csv(tmp_path / "published.csv")]).pivot(
        index="dataset", columns="method", values="error"
    )
    by_hand = errors.loc[list(tables)].dropna(axis=1).rank(axis=1).mean()
    board = result.leaderboard.set_index("learner")
    assert board.mean_rank.dropna().to_dict() == pytest.approx(by_hand.to_dict())
    assert set(board.index[board.is_external]) == {"strong", "weak", "mixed", "only classes"}
    assert board["rank"].isna().to_dict()["only classes"]
    assert rows("SELECT learner FROM choices") == [("linear",)]
    assert any(
        "linear ranks 2 of 5, going by the first split of 3 data sets" in text for text in result.answer
    )
    assert "lack some of these data sets or splits: only classes" in result.report.read_text()


@pytest.mark.parametrize(
    ("published", "settings", "message"),
    [
        ("dataset,method,auc\ntwo,a,85.2\n", {"score": "auc"}, "Divide percentages by 100"),
        (
            "dataset,method,accuracy\ntwo,a,0.8\n",
            {"score": "accuracy"},
            "is accuracy, but the study's metric",
        ),
        ("dataset,method,metric,error\nnumber,a,MAE,8\n", {}, "is MAE, but the study's metric there is rmse"),
        ("dataset,method,error\ntwo,a,0.1\ntwo,a,0.2\n", {}, "second score on two"),
        ("dataset,method,fold,error\ntwo,a,1,0.1\n", {}, "in a column `iteration`"),
        ("dataset,method,error\nother,a,0.1\n", {}, "none of the study's data sets"),
        ("dataset,method,error\ntwo,linear,0.1\n", {}, "the name of one of the study's learners"),
        ("dataset,model,error\ntwo,a,0.1\n", {}, "no column 'method'"),
        (PUBLISHED, {"methods": ["strnog"]}, "strong"),
    ],
)
def test_published_scores_that_do_not_fit_are_refused(home, tmp_path, tables, published, settings, message):
    with pytest.raises(InputError, match=message):
        plan_run(home, external_study(tmp_path, tables, published, **settings))


def test_a_published_split_is_not_compared_with_a_random_one(home, tmp_path, tables):
    with pytest.raises(InputError, match="drawn at random here"):
        plan_run(home, external_study(tmp_path, {"two": {"path": "two.csv", "target": "y"}}))
