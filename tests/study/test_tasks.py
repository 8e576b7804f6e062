"""The task and the metric that planning settles for each data set."""

import numpy as np
import pandas as pd
import pytest

import bench
from tests.support.studies import compute, rows, write_study

RANDOM = np.random.default_rng(0)
TARGETS = {
    "even": ["a", "b"] * 40,
    "rare": ["a"] * 70 + ["b"] * 10,
    "stars": [1, 2, 3, 4, 5] * 16,
    "prices": RANDOM.normal(size=80).round(3),
}


@pytest.fixture
def study(tmp_path):
    def study(*names, **settings):
        for name in names:
            pd.DataFrame({"x": RANDOM.normal(size=80), "target": TARGETS[name]}).to_csv(
                tmp_path / name, index=False
            )
        return write_study(
            tmp_path, datasets=[{"path": name, "target": "target"} for name in names], **settings
        )

    return study


@pytest.mark.parametrize(
    ("names", "settings", "metric"),
    [
        (["even"], {}, "error"),
        (["even", "rare"], {}, "auc"),
        (["rare"], {"metric": "error"}, "error"),
        (["rare"], {"learners": ["sklearn.multiclass.OutputCodeClassifier"]}, "balanced_accuracy"),
    ],
)
def test_imbalanced_classes_are_not_ranked_by_error_unless_the_study_says_so(
    home, study, names, settings, metric
):
    if "learners" in settings:
        inner = {"estimator": {"use": "sklearn.linear_model.RidgeClassifier"}}
        settings = {"learners": [{"use": settings["learners"][0], "params": inner}]}
    path = study(*names, **settings)
    assert ("is only 12.5% of the rows" in "".join(bench.plan(path).notes)) == (metric != "error")
    compute(home, path)
    assert rows("SELECT metric->>'name' FROM runs") == [(metric,)]


def test_ratings_are_continuous_for_a_regression_metric(study):
    assert "The task is classification" in bench.plan(study("stars", learners=["baseline"])).notes[0]
    assert (
        "The task is regression" in bench.plan(study("stars", learners=["baseline"], metric="mae")).notes[0]
    )


@pytest.mark.parametrize(
    ("name", "metric", "said"),
    [
        ("prices", "auc", "auc is for classification, and the task is regression"),
        ("even", "mae", "mae is for regression"),
        ("prices", "rmsle", "data set prices: metric rmsle"),
        ("even", {"classification": "mae"}, "mae is for regression"),
        ("even", {"regresion": "mae", "classification": "auc"}, "Did you mean 'regression'"),
    ],
)
def test_a_metric_that_does_not_suit_the_target_is_refused_before_the_run(study, name, metric, said):
    with pytest.raises(bench.InputError, match=said):
        bench.plan(study(name, learners=["baseline"], metric=metric))


def test_a_study_of_both_tasks_gives_each_its_metric(study):
    path = study(
        "even", "prices", learners=["baseline"], metric={"classification": "auc", "regression": "mae"}
    )
    assert bench.plan(path).jobs == 4


def test_a_mistake_is_reported_for_the_task_that_the_learner_serves_whatever_its_message_says(study):
    learner = {"use": "sklearn.svm.SVR", "params": {"kernel": "classifier and the task is regression"}}
    with pytest.raises(bench.InputError, match="'kernel' parameter of SVR"):
        bench.plan(study("prices", learners=[learner]))
