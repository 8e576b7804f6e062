"""Thresholds and calibration are right, and come from training rows alone."""

import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import bench
from bench._errors import InputError
from bench._runs.driving import finishing
from tests.support.jobs import cell_for, plan_of, run_cell, table_of
from tests.support.needs import shared
from tests.support.scores import score_of
from tests.support.studies import compute, write_study

COST = {"cost": {"1": {"0": 10}}}
WEIGHTED = {
    "name": "weighted",
    "use": "sklearn.linear_model.LogisticRegression",
    "params": {"class_weight": "balanced"},
}


def rare_class(rows, seed=0):
    """About one row in eight is of class 1. Also each row's true probability of it."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 3))
    chance = expit(1.2 * values[:, 0] - 0.8 * values[:, 1] - 2.6)
    return table_of(values, (random.random(rows) < chance).astype(int)), chance


@pytest.mark.parametrize("costs", [[[0, 1], [10, 0]], [[0, 1, 1], [4, 0, 1], [12, 6, 0]]])
def test_the_saved_model_costs_little_more_than_bayes_rule_and_what_was_promised(costs, home, tmp_path):
    costs, random = np.array(costs), np.random.default_rng(1)
    classes = np.arange(len(costs))
    values = random.normal(size=(54_000, 3)).round(3)
    chances = softmax(values @ random.normal(size=(3, len(costs))) - 1.2 * classes, axis=1)
    truth = (random.random((len(values), 1)) > chances.cumsum(axis=1)).sum(axis=1)
    frame = pd.DataFrame(values, columns=list("abc")).assign(y=truth)
    frame[:4000].to_csv(tmp_path / "calls.csv", index=False)
    study = write_study(
        tmp_path,
        datasets=[{"path": "calls.csv", "target": "y"}],
        learners=["multinom", WEIGHTED],
        metric={
            "cost": {str(row): {str(each): int(costs[row, each]) for each in classes} for row in classes}
        },
        resampling={"kind": "cv"},
    )
    finishing.analyse(home, compute(home, study, workers=1).run_id)
    model, new = bench.fit(study), frame[4000:]
    paid = costs[new["y"], model.predict(new)].mean()
    least = costs[new["y"], (chances[4000:] @ costs).argmin(axis=1)].mean()
    assert paid < 1.03 * least
    assert model.estimate_["score_low"] < paid < model.estimate_["score_high"]
    assert model.threshold_ == (pytest.approx(1 / 11) if len(costs) == 2 else None)


@pytest.mark.parametrize("metric", ["f1_positive", "balanced_accuracy", "mcc"])
def test_a_rule_is_chosen_for_a_metric_of_labels(metric):
    table, _ = rare_class(4000)
    plan = plan_of(learners=["lda", {"name": "plain", "use": "lda", "threshold": False}], metric=metric)
    ruled, plain = run_cell(plan, table, positive="1").values()
    scores = [dict(zip(each["score_ids"], each["score_values"], strict=True)) for each in (ruled, plain)]
    name = plan.metrics["classification"].method().score_id("1")
    assert scores[0][name] > scores[1][name] + 0.02
    assert plain["threshold"] is None
    assert ((ruled["probabilities"][1::2] >= ruled["threshold"]) == ruled["predicted"]).all()


def test_a_given_threshold_is_kept():
    [record] = run_cell(
        plan_of(learners=[{"use": "lda", "threshold": 0.3}]), rare_class(500)[0], positive="1"
    ).values()
    assert record["threshold"] == 0.3
    assert ((record["probabilities"][1::2] >= 0.3) == record["predicted"]).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"learners": [WEIGHTED]},
        {"learners": [{"use": "lightgbm", "params": {"class_weight": "balanced"}}], "metric": "log_loss"},
        {"steps": {"more": "imblearn.over_sampling.RandomOverSampler"}, "variants": ["more"]},
    ],
)
def test_weights_and_samplers_are_calibrated_back(settings):
    table, chance = rare_class(3000)
    [record] = run_cell(plan_of(**settings), table, positive="1").values()
    assert record["calibrated"]
    assert record["probabilities"][1::2].mean() == pytest.approx(chance[record["test_row"]].mean(), abs=0.02)


def test_only_a_learner_that_gains_is_calibrated():
    table, _ = rare_class(3000)
    # Naive Bayes counts a copied column's evidence once for each copy.
    table = table_of(np.tile(table.values, 4), table.target)
    learners = ["lda", "naiveBayes", {"name": "raw", "use": "naiveBayes", "calibrate": False}]
    sound, mended, raw = run_cell(plan_of(learners=learners, metric="log_loss"), table).values()
    assert [each["calibrated"] for each in (sound, mended, raw)] == [False, True, False]
    assert score_of(mended, "cross_entropy") < 0.8 * score_of(raw, "cross_entropy")


@pytest.mark.parametrize("metric", [COST, "mcc", "log_loss"])
@pytest.mark.parametrize("seed", range(3))
def test_the_labels_of_test_rows_change_no_threshold_calibration_or_weight(metric, seed):
    table, _ = rare_class(300, seed)
    plan = plan_of(learners=[WEIGHTED, "naiveBayes", "rpart", "ensemble"], metric=metric)
    test, target = cell_for(plan, table).test_rows, table.target.copy()
    target[test] = np.random.default_rng(seed).integers(2, size=len(test))
    before, after = (run_cell(plan, each, positive="1") for each in (table, replace(table, target=target)))
    for one, other in zip(before.values(), after.values(), strict=True):
        assert one["status"] == "ok"
        for name in ("threshold", "decision_rule", "params", "probabilities", "predicted"):
            np.testing.assert_array_equal(one[name], other[name])


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        ({"use": "lda", "threshold": 1.5}, "threshold"),
        (
            {
                "use": "sklearn.multiclass.OutputCodeClassifier",
                "params": {"estimator": {"use": "lda"}},
                "threshold": 0.3,
            },
            "probabilities",
        ),
    ],
)
def test_a_threshold_that_cannot_apply_is_refused(learner, message):
    with pytest.raises(InputError, match=message):
        plan_of(learners=[learner])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_on_bank_the_model_earns_nearly_what_the_best_threshold_in_hindsight_does(home, tmp_path):
    packed = shared("data/mirror/archive.ics.uci.edu/ml/machine-learning-databases/00222/bank-additional.zip")
    with zipfile.ZipFile(packed) as archive, archive.open("bank-additional/bank-additional-full.csv") as file:
        calls = pd.read_csv(file, sep=";").drop(columns="duration").sample(frac=1, random_state=0)
    calls[:8000].to_csv(tmp_path / "bank.csv", index=False)
    cost = {"yes": {"yes": -45, "no": 0}, "no": {"yes": 5}}
    datasets = [{"path": "bank.csv", "target": "y"}]
    model = bench.fit(write_study(tmp_path, datasets=datasets, learners=["lightgbm"], metric={"cost": cost}))
    new = calls[8000:]
    gains = np.where(new["y"] == "yes", 45, -5)
    in_hindsight = gains[np.argsort(-model.predict_proba(new)[:, 1])].cumsum().max()
    assert gains[model.predict(new) == "yes"].sum() > 0.95 * in_hindsight
