"""The learner `portfolio`: what it learns, and that its inner folds follow the study."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import bench
from bench._datasets.table import TIME
from bench._methods.learners.portfolio.base import Job, Problem, Rows
from bench._methods.learners.portfolio.columns import Columns, TrainingColumns
from bench._methods.learners.portfolio.learner import PortfolioClassifier
from bench._methods.learners.portfolio.roster import roster
from bench._methods.row_splitter import RandomSplitter
from bench._pipeline.fitter import Fitter
from bench._pipeline.selection import choose
from bench._runs.driving import finishing
from tests.support.jobs import cell_for, mixed_table, plan_of, run_cell, table_of
from tests.support.scores import score_of
from tests.support.studies import compute, rows, write_study

MEMBERS = {each.name: each for each in roster(400, 3, Problem(0, "squared")).others}


def chosen_on(table, **settings):
    plan = plan_of(learners=["portfolio"], **{"metric": "log_loss" if table.classes else "rmse"} | settings)
    split = cell_for(plan, table, plan.resampling.folds - 1 if plan.resampling.kind == "time" else 0)
    choices = choose(split, plan.pipelines[0])
    return split, choices, Fitter(split, plan.pipelines[0], choices).fit().finish()


def training_rows(values, target, levels):
    columns = Columns.of_table(values, np.array(levels))
    return columns, Rows(columns.inputs(values), target, np.ones(len(target)))


@pytest.mark.parametrize("name", MEMBERS)
def test_each_member_learns_a_curve_a_category_and_a_missing_value(name):
    random = np.random.default_rng(0)
    values = np.column_stack([random.normal(size=(400, 2)), random.integers(3, size=400)])
    values[::4, 1] = np.nan
    target = np.sin(2 * values[:, 0]) + np.isnan(values[:, 1]) + (values[:, 2] == 1)
    columns, everything = training_rows(values, target, [0, 0, 3])
    train, validation = everything.take(np.arange(300)), everything.take(np.arange(300, 400))
    fit = MEMBERS[name].fit(Job(Problem(0, "squared"), columns.knots, train, validation, [], 0, 1))
    predicted = fit.predictor.predict(validation.inputs)
    assert np.std(predicted[:, 0] - validation.target) < 0.3 * np.std(target)
    np.testing.assert_allclose(predicted, fit.validation_means, atol=0.01)
    np.testing.assert_allclose(fit.predictor.predict(validation.inputs.take([7])), predicted[[7]], atol=1e-9)


@pytest.mark.parametrize("is_noise", [False, True])
def test_it_makes_up_the_formula_and_the_cross_that_matter_and_none_of_noise(is_noise):
    random = np.random.default_rng(0)
    values = np.column_stack([random.normal(size=(2000, 3)), random.integers(10, size=(2000, 3))])
    effects = random.normal(size=(10, 10))[values[:, 3].astype(int), values[:, 5].astype(int)]
    target = random.normal(size=2000) + (not is_noise) * (values[:, 0] * values[:, 2] + effects)
    splitter = RandomSplitter(np.zeros(2000, int), 0)
    table = TrainingColumns(
        *training_rows(values, target, [0, 0, 0, 10, 10, 10]), Problem(0, "squared"), splitter
    )
    table.make_up(np.arange(2000), np.zeros((2000, 1)), range(6))
    assert table.columns.formulas[:1] == ([] if is_noise else [(0, "*", 2)])
    assert [each.columns for each in table.columns.crosses[:1]] == ([] if is_noise else [(3, 5)])


def test_a_validation_rows_label_reaches_no_cross_of_its_fold():
    random = np.random.default_rng(0)
    values, target = random.integers(40, size=(600, 2)).astype(float), random.normal(size=600)
    splitter = RandomSplitter(np.zeros(600, int), 0)
    (train, validation), folds = splitter.inner_folds(5)[0], []
    for shift in (0, 5):
        labels = target + values[:, 0] % 2 + shift * np.isin(np.arange(600), validation)
        table = TrainingColumns(*training_rows(values, labels, [40, 40]), Problem(0, "squared"), splitter)
        table.make_up(np.arange(600), np.zeros((600, 1)), range(2))
        folds.append(np.vstack([each.inputs.values for each in table.fold(train, validation)]))
    assert folds[0].shape[1] > 2
    np.testing.assert_array_equal(*folds)


def test_a_job_stores_its_members_weights_and_counts_the_inner_folds_as_training():
    record = run_cell(plan_of(learners=["portfolio"], metric="mcc"), mixed_table())[0]
    weights = json.loads(record["ensemble_weights"])
    assert set(weights) == {"boosted trees", *MEMBERS}
    assert sum(weights.values()) == pytest.approx(1)
    assert record["tuning_seconds"] == 0
    assert record["train_cpu_seconds"] > record["job_cpu_seconds"] / 3
    assert score_of(record, "error") < 0.6
    assert not record["warnings"]


def test_its_inner_folds_keep_groups_together():
    random, shops = np.random.default_rng(0), np.arange(150) // 5
    table = table_of(random.normal(size=(30, 3))[shops], random.normal(size=30)[shops], shop=shops)
    split, choices, _ = chosen_on(table, resampling={"kind": "cv", "groups": "shop"})
    target = table.target[split.train_rows]
    # Random folds would look each shop up.
    assert np.std(choices.out_of_fold[:, 0] - target) > 0.6 * np.std(target)


def test_its_inner_folds_go_forward_and_its_model_knows_the_newest_rows():
    times = np.arange(240)
    table = table_of(times[:, None], 5.0 * (times >= 180), **{TIME: times})
    split, choices, fitted = chosen_on(table, resampling={"kind": "time", "column": "t", "folds": 5})
    assert split.train_rows.max() == 199
    assert not (choices.out_of_fold is not None and (choices.out_of_fold > 1).any())
    assert fitted.predict(split.raw.take(split.test_rows)).min() > 4


@pytest.mark.parametrize(("metric", "share"), [("mae", 0.5), ({"pinball": 0.9}, 0.9)])
def test_it_predicts_the_quantile_that_the_metric_asks_for(metric, share):
    random = np.random.default_rng(0)
    values = random.normal(size=(1500, 1))
    table = table_of(values, values[:, 0] + 3 * random.lognormal(0, 1.2, 1500))
    split, _, fitted = chosen_on(table, metric=metric, resampling={"test_fraction": 0.7})
    is_below = table.target[split.test_rows] < fitted.predict(split.raw.take(split.test_rows))
    assert is_below.mean() == pytest.approx(share, abs=0.07)


def test_it_goes_by_the_rows_weights():
    values, is_heavy = np.random.default_rng(0).normal(size=(200, 1)), np.arange(200) % 2 == 0
    table = table_of(values, np.where(is_heavy, 1, -1) * values[:, 0])
    split, _, fitted = chosen_on(replace(table, weights=np.where(is_heavy, 50.0, 1.0)))
    predicted = fitted.predict(split.raw.take(split.test_rows))
    assert np.polyfit(values[split.test_rows, 0], predicted, 1)[0] > 0.7


@pytest.mark.parametrize("target", [[0, 1], [0, 0, 0, 0, 0, 1, 1, 2]])
def test_it_fits_a_handful_of_rows_with_constant_and_empty_columns(target):
    X = np.column_stack([np.arange(len(target)), np.ones(len(target)), np.full(len(target), np.nan)])
    np.testing.assert_allclose(
        PortfolioClassifier().fit(X, target).predict_proba(X).sum(axis=1), 1, atol=1e-6
    )


def test_its_members_go_by_the_tables_shape():
    def names(*shape, classes=2):
        return {each.name for each in roster(*shape, Problem(classes, "squared")).others}

    assert {"Gaussian process", "extra trees"} <= names(50_000, 20) - names(1_000_000, 20)
    assert "network" in names(1000, 500) - names(1000, 5000)
    assert "boosted random trees" not in names(1000, 20, classes=50)


def test_it_takes_no_steps():
    plan = plan_of(learners=["portfolio"], variants=["none", "pca"])
    assert [each.variant for each in plan.pipelines] == ["none"]
    with pytest.raises(bench.InputError, match="takes no steps"):
        plan_of(learners=["portfolio"], variants=["pca"])


def sales(count):
    random = np.random.default_rng(count)
    frame = pd.DataFrame({"size": random.normal(size=count), "town": random.choice(list("abc"), count)})
    return frame.assign(price=frame["size"] + (frame["town"] == "a") + random.normal(0, 0.5, count))


@pytest.mark.parametrize("learner", ["portfolio", pytest.param("ensemble", marks=pytest.mark.slow_fault)])
def test_its_saved_model_is_the_jobs_and_its_intervals_hold(home, tmp_path, learner):
    frame, new = sales(200), sales(1000)
    frame.to_csv(tmp_path / "sales.csv", index=False)
    study = write_study(
        tmp_path,
        datasets=[{"path": "sales.csv", "target": "price"}],
        learners=["portfolio", *(["elastic_net", "ensemble"] if learner == "ensemble" else [])],
        resampling={"iterations": 2},
    )
    finishing.analyse(home, compute(home, study, workers=1).run_id)
    assert rows("SELECT DISTINCT status FROM results") == [("ok",)]
    model = pickle.loads(pickle.dumps(bench.fit(study, learner=learner)))
    low, high = model.predict_interval(new).T
    assert ((low <= new["price"]) & (new["price"] <= high)).mean() == pytest.approx(0.9, abs=0.06)
    assert b"SplitContext" not in pickle.dumps(model._fitted)
    assert len(rows("SELECT member FROM ensemble_weights WHERE learner = 'portfolio'")) == 1 + len(MEMBERS)

    stored = bench.sql("SELECT * FROM predictions WHERE learner = ? AND iteration = 0", [learner])
    train = frame.drop(index=stored["test_row"])
    again = clone(model).fit(train, train["price"])
    np.testing.assert_allclose(
        again.predict(frame.loc[stored["test_row"]]), stored["predicted_value"], atol=1e-5
    )
