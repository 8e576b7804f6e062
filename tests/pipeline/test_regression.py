"""Learners for numbers, and rows that count unequally."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge

import bench
from bench._errors import InputError
from bench._runs.housekeeping import replay
from tests.support.jobs import BOOSTERS, plan_of, run_cell, table_of
from tests.support.scores import OF_NUMBERS, score_of
from tests.support.studies import compute, rows, write_study

BOTH_TASKS = [*BOOSTERS, "elastic_net", "rbfsvm", "randomForest", "mlp"]
QUICK = {"evaluations": 2}


def prices(rows=400):
    """Skewed, so that the mean is not the median."""
    random = np.random.default_rng(0)
    values = np.column_stack([random.normal(size=(rows, 2)), random.integers(3, size=rows)])
    target = 50 + 10 * values[:, 0] + 8 * (values[:, 2] == 1) + random.exponential(6, rows)
    return table_of(values, target, categorical=[2])


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_whole_run_with_ridge_equals_scikit_learns(home, tmp_path, is_weighted):
    table = prices(120)
    frame = pd.DataFrame(table.values[:, :2], columns=["a", "b"]).assign(
        y=table.target, fold=np.arange(120) % 3
    )
    weights = np.random.default_rng(1).uniform(0.1, 3, 120) if is_weighted else np.ones(120)
    frame.assign(**{"w": weights} if is_weighted else {}).to_parquet(tmp_path / "t.parquet")
    dataset = {"path": "t.parquet", "target": "y"} | ({"weights": "w"} if is_weighted else {})
    learners, resampling = (
        [{"use": "sklearn.linear_model.Ridge", "params": {"alpha": 30}}],
        {"kind": "predefined", "column": "fold"},
    )
    compute(
        home, write_study(tmp_path, datasets=[dataset], learners=learners, resampling=resampling), workers=1
    )
    ours = bench.sql("SELECT * FROM scores").set_index(["iteration", "metric"])["value"]
    for fold in range(3):
        train, test = frame[frame["fold"] != fold], frame[frame["fold"] == fold]
        said = Ridge(30).fit(train[["a", "b"]], train["y"], weights[train.index]).predict(test[["a", "b"]])
        for name, function in OF_NUMBERS.items():
            assert ours[fold, name] == pytest.approx(
                function(test["y"], said, sample_weight=weights[test.index])
            )
        if not is_weighted:
            assert ours[fold, "spearman"] == pytest.approx(spearmanr(test["y"], said).statistic)


@pytest.mark.parametrize("name", BOTH_TASKS)
def test_it_learns_and_the_targets_unit_changes_nothing(name):
    table, plan = prices(), plan_of(learners=[name, "baseline"], metric="rmse", tuning=QUICK)
    usual, guess = run_cell(plan, table).values()
    large = run_cell(plan, replace(table, target=table.target * 1e6))[0]
    assert score_of(usual, "rmse") < 0.65 * score_of(guess, "rmse")
    np.testing.assert_allclose(large["predicted_values"], usual["predicted_values"] * 1e6, rtol=1e-9)


@pytest.mark.parametrize("name", [*BOTH_TASKS, "baseline"])
def test_it_fits_the_loss_that_suits_the_metric(name):
    """One row in five is far above the rest. That moves the mean, and not the median."""
    random = np.random.default_rng(0)
    values = random.normal(size=(500, 2))
    table = table_of(values, 10 + values[:, 0] + 50 * (random.random(500) < 0.2))
    # scikit-learn's trees are slow under the absolute error.
    name = {"use": name, "params": {"max_iter": 60}} if name == "hist_gradient_boosting" else name
    said = {
        metric: np.median(
            run_cell(plan_of(learners=[name], metric=metric, tuning=QUICK), table)[0]["predicted_values"]
        )
        for metric in ("mae", "mape", "rmsle", "rmse", "poisson_deviance")
    }
    assert max(said["mae"], said["mape"]) + 1 < said["rmsle"] < min(said["rmse"], said["poisson_deviance"])


@pytest.mark.parametrize("is_number", [False, True])
@pytest.mark.parametrize("name", BOTH_TASKS)
def test_heavy_rows_decide_unless_the_answer_names_the_learner(name, is_number):
    """Half of the rows follow the opposite rule, and count next to nothing."""
    random = np.random.default_rng(0)
    values, is_heavy = random.normal(size=(400, 2)), random.random(400) < 0.5
    amount = np.where(is_heavy, 1, -1) * values[:, 0]
    table = table_of(values, amount if is_number else (amount > 0).astype(int))
    table = replace(table, weights=np.where(is_heavy, 1, 1e-3))
    plan = plan_of(learners=[name], metric="r2" if is_number else "auc", tuning=QUICK)
    [record] = run_cell(plan, table).values()
    ignores = not is_number and name in ("rbfsvm", "randomForest")
    assert (score_of(record, "r2" if is_number else "auc") > 0.85) != ignores


def test_intervals_hold_nine_new_rows_in_ten(home, tmp_path):
    table = prices(11_500)
    frame = pd.DataFrame(table.values, columns=list("abc")).assign(price=table.target)
    frame[:1500].to_csv(tmp_path / "t.csv", index=False)
    study = write_study(tmp_path, datasets=[{"path": "t.csv", "target": "price"}], learners=["lightgbm"])
    with pytest.warns(UserWarning, match="Nothing is known"):
        low, high = bench.fit(study).predict_interval(frame[1500:]).T
    assert 0.88 < frame["price"][1500:].between(low, high).mean() < 0.92


def test_a_classifier_is_refused_for_a_metric_of_numbers():
    with pytest.raises(InputError, match="classifi"):
        plan_of(learners=["lda"], metric="rmse")


@pytest.mark.parametrize("variant", ["ro", "pca+fil", "auto"])
def test_a_step_that_goes_by_classes_is_refused(variant):
    with pytest.raises(InputError, match="it needs classes, and the task is regression"):
        plan_of(learners=["elastic_net"], metric="rmse", variants=[variant])


def test_a_job_of_either_task_can_be_replayed(home, tmp_path):
    table = prices(60)
    pd.DataFrame(table.values, columns=list("abc")).assign(y=table.target).to_csv(
        tmp_path / "t.csv", index=False
    )
    datasets = ["sklearn-iris", {"path": "t.csv", "target": "y"}]
    compute(
        home, write_study(tmp_path, datasets=datasets, learners=["baseline"], resampling={"iterations": 1})
    )
    for key, score in rows("SELECT job_key, coalesce(rmse, error) FROM results"):
        assert score in replay.replay(*replay.find_job(home, key)[1:])["score_values"]


@pytest.mark.parametrize(
    ("learners", "variant", "cause"), [([], "ro", "ro: it needs classes\\Z"), (["lda"], "none", "lda: ")]
)
def test_a_study_that_serves_no_task_names_both_sides(tmp_path, learners, variant, cause):
    study = write_study(tmp_path, learners=["sklearn.svm.SVR", *learners], variants=[variant])
    with pytest.raises(InputError, match=f"(?s)different tasks.*SVR: it is a regressor.*{cause}"):
        bench.plan(study)
