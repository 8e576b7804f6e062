import json
import pickle
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from bench._errors import InputError
from bench._methods import registry
from bench._methods.cache import Cache
from bench._methods.encoder import Encoder
from bench._methods.learners.boosting.schedule import Schedule
from bench._methods.learners.elastic_net import ElasticNetLogistic
from bench._methods.learners.model import stopping_loss
from bench._methods.third_party import Context
from bench._pipeline.fitter import Fitter
from bench._pipeline.selection import choose
from bench._study.splits import outer_split
from tests.support.jobs import (
    BOOSTERS,
    PRESETS,
    cell_for,
    mixed_table,
    plan_of,
    run_cell,
    table_of,
    without_times,
)
from tests.support.scores import score_of

every_booster = pytest.mark.parametrize("name", BOOSTERS)
ONE_POINT = {"evaluations": 1, "folds": 2}
PREDEFINED = {"kind": "predefined", "column": "fold"}


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def noisy_table(rows=150, share=0.5, distance=1.5, **set_aside):
    """Two classes that overlap, so that boosting stops after a few rounds."""
    random = np.random.default_rng(0)
    target = (random.random(rows) < share).astype(int)
    return table_of(random.normal(size=(rows, 3)) + target[:, None] * [distance, 0, 0], target, **set_aside)


def job(learner, table, tuning=ONE_POINT, **settings):
    [record] = run_cell(plan_of(learners=[learner], tuning=tuning, **settings), table).values()
    assert record["status"] == "ok", record["message"]
    return record | {"params": json.loads(record["params"])}


def rounds_name(name):
    return registry.learner(name).trees.rounds_name


def library_classifier(name, **parameters):
    if name == "hist_gradient_boosting":
        return HistGradientBoostingClassifier(**parameters)
    library = pytest.importorskip(name)
    if name == "catboost":
        return library.CatBoostClassifier(
            verbose=False, allow_writing_files=False, thread_count=1, **parameters
        )
    if name == "xgboost":
        return library.XGBClassifier(n_jobs=1, **parameters)
    return library.LGBMClassifier(n_jobs=1, verbose=-1, **parameters)


def assert_fits_as(classifier, record, table):
    plan = plan_of()
    train, test = outer_split(table, plan.resampling, plan.seed, 0)
    expected = classifier.fit(table.values[train], table.target[train]).predict_proba(table.values[test])
    assert record["probabilities"] == pytest.approx(expected.ravel(), abs=1e-6)


@every_booster
def test_the_stored_parameters_give_the_same_model_in_the_librarys_own_class(name):
    table = noisy_table()
    table.values[::7, 0] = np.nan
    record = job({"use": name, "params": {"random_state": 3}}, table, metric="log_loss")
    assert record["params"]["learning_rate"] < 0.25
    assert score_of(record, "auc") > 0.7
    fixed = registry.learner(name).fixed
    assert_fits_as(library_classifier(name, random_state=3, **fixed, **record["params"]), record, table)


@every_booster
def test_tune_false_gives_the_librarys_defaults(name):
    table, given = noisy_table(80), {"random_state": 3}
    record = job({"use": name, "tune": False, "params": given}, table)
    assert (record["evaluations"], record["params"]) == (0, {})
    assert_fits_as(library_classifier(name, **given), record, table)


def test_tune_false_keeps_the_defaults_while_a_step_is_tuned():
    record = job({"use": "lightgbm", "tune": False}, noisy_table(), variants=["ro"])
    assert list(record["params"]) == ["ro.alpha"]


@every_booster
def test_test_rows_decide_nothing(name):
    fold = np.arange(150) % 3
    table, changed = noisy_table(fold=fold), noisy_table(fold=fold)
    changed.target[fold == 0] = 1 - changed.target[fold == 0]
    first, second = (job(name, each, resampling=PREDEFINED) for each in (table, changed))
    assert first["params"] == second["params"]
    assert first["probabilities"].tolist() == second["probabilities"].tolist()


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_shared_bins_and_the_order_of_jobs_change_nothing(name):
    learners = [name, {"name": "bins", "use": name, "tune": {"max_bin": [4, 8, 200]}}]
    plan = plan_of(learners=learners, metric="log_loss", tuning={"evaluations": 4})
    shared, alone = run_cell(plan, noisy_table()), run_cell(plan, noisy_table(), order=[1, 0], cache=Cache(0))
    assert len(set(shared[1]["trace_score"][:3])) == 3
    for index in (0, 1):
        assert without_times(shared[index]) == without_times(alone[index])


@every_booster
def test_given_rounds_and_a_given_rate_are_kept(name):
    rounds = rounds_name(name)
    exact = job({"use": name, "params": {rounds: 3}}, noisy_table())
    assert not exact["params"].keys() & {rounds, "learning_rate"}
    slow, quick = (
        job({"use": name, "params": {"learning_rate": rate}}, noisy_table()) for rate in (0.08, 0.8)
    )
    assert (slow["params"]["learning_rate"], quick["params"]["learning_rate"]) == (0.08, 0.8)
    assert slow["params"][rounds] > 2 * quick["params"][rounds]


def test_another_name_for_a_parameter_overrides_the_presets():
    given = {"use": "lightgbm", "params": {"min_data_in_leaf": 5}, "tune": {"eta": [0.1, 0.2]}}
    [pipeline] = plan_of(learners=[given]).pipelines
    assert pipeline.fixed["min_child_samples"] == 5
    assert "min_child_samples" not in pipeline.space
    assert "learning_rate" in pipeline.space


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        ({"use": "lightgbm", "params": {"eta": 0.1, "learning_rate": 0.2}}, "are the same parameter"),
        ({"use": "lightgbm", "params": {"num_leavs": 4}}, "unknown parameter 'num_leavs'"),
        ({"use": "lightgbm", "params": {"class_weight": "balance"}}, "class_weight must be"),
        ({"use": "xgboost", "params": {"early_stopping_rounds": 9}}, "use the class xgboost.XGBClassifier"),
        ({"use": "xgboost", "params": {"eta": 0}}, "learning_rate must be a number above 0"),
        ({"use": "lightgbm", "tune": {"n_estimators": [0, 5]}}, "n_estimators must be a whole number"),
        (
            {"use": "elastic_net", "params": {"l1_ratio": 2}},
            "l1_ratio must be a number, at least 0 and at most 1",
        ),
    ],
)
def test_a_mistake_is_refused_before_any_job(learner, message):
    with pytest.raises(InputError, match=message):
        plan_of(learners=[learner])


def test_a_missing_library_gets_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "catboost", None)
    with pytest.raises(InputError, match=r"catboost is not installed.*pip install '\.\[boosting\]'"):
        plan_of(learners=["catboost"])


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("lightgbm", {"class_weight": {"1": 8}}),
        ("lightgbm", {"class_weight": "balanced"}),
        ("lightgbm", {"is_unbalance": True}),
        ("xgboost", {"scale_pos_weight": 8}),
        ("catboost", {"class_weights": {"0": 1, "1": 8}}),
        ("hist_gradient_boosting", {"class_weight": {"1": 8}}),
        ("elastic_net", {"class_weight": {"1": 8}}),
    ],
)
def test_class_weights_count_and_are_calibrated_back(name, weights):
    learner, table = {"use": name, "params": weights}, noisy_table(200, share=0.15, distance=0)
    assert job(learner | {"calibrate": False}, table)["probabilities"][1::2].mean() > 0.3
    assert job(learner, table)["probabilities"][1::2].mean() == pytest.approx(table.target.mean(), abs=0.03)


def test_every_metric_can_tune():
    metrics = [
        *(each.name for each in registry.builtin_metrics("classification")),
        "neg_log_loss",
        {"cost": {"0": {"1": 1}, "1": {"0": 5}}},
    ]
    learners = [
        {"name": str(at), "use": "lightgbm", "tuning": {"metric": each}} for at, each in enumerate(metrics)
    ]
    for record in run_cell(
        plan_of(learners=learners, tuning=ONE_POINT), noisy_table(), positive="1"
    ).values():
        assert np.isfinite(record["inner_score"])


@pytest.mark.parametrize("name", PRESETS)
def test_a_split_by_time_is_tuned_and_the_model_can_be_saved(name):
    plan = plan_of(learners=[name], resampling={"kind": "time", "column": "day"}, tuning=ONE_POINT)
    table, [pipeline] = noisy_table(day=np.arange(150)), plan.pipelines
    cell = cell_for(plan, table, 2)
    choices = choose(cell, pipeline)
    tuned = choices.tuned
    fitted, rows = (
        Fitter(cell, pipeline, choices).fit(),
        cell.raw.take(cell.test_rows),
    )
    assert tuned.loss < 0.45
    assert pickle.loads(pickle.dumps(fitted)).output(rows) == pytest.approx(fitted.output(rows))


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost"])
def test_the_librarys_version_counts(name):
    assert any(each.startswith(name) for each in plan_of(learners=[name]).pipelines[0].libraries)


def test_steps_and_a_matrix_come_before_the_trees():
    learners = ["lightgbm", {"name": "matrix", "use": "lightgbm", "input": "matrix"}]
    plan = plan_of(learners=learners, variants=["none", "ro+pca", "scale"], tuning=ONE_POINT)
    for record in run_cell(plan, mixed_table()).values():
        assert (record["status"], record["warnings"]) == ("ok", [])


@pytest.mark.parametrize("name", PRESETS)
def test_a_tiny_table_with_a_class_of_one_row_and_an_empty_column(name):
    values = np.column_stack([np.arange(12.0), np.full(12, np.nan), np.arange(12) % 5])
    table = table_of(values, [0] * 5 + [2] * 6 + [1], categorical=[2], fold=np.arange(12) % 4)
    record = job(
        {"use": name, "params": {"learning_rate": 1.0} if name in BOOSTERS else {}},
        table,
        resampling=PREDEFINED,
    )
    assert record["warnings"] == []
    assert record["probabilities"].reshape(3, 3).sum(axis=1) == pytest.approx(1)


@every_booster
def test_missing_values_categories_dates_and_text_are_learned_from_whatever_the_columns_are_called(name):
    random = np.random.default_rng(0)
    target = np.arange(600) % 5
    frame = pd.DataFrame(
        {
            'a "gap", [0]': np.where(target == 1, np.nan, random.normal(size=600)),
            "größe <cm>": pd.Categorical(np.where(target == 2, "m", random.choice(["l", "s"], 600))),
            "when: {}": pd.to_datetime(np.where(target == 3, "2024-03-01", "2020-01-01")),
            "": pd.Series(
                np.where(target == 4, "urgent", [f"note {row}" for row in range(600)]), dtype="str"
            ),
            "id": pd.Categorical(np.arange(600) // 2),
        }
    )
    context = Context(0, 1, tuple("abcde"), tuple(range(5)))
    model = registry.learner(name).untuned().model({rounds_name(name): 12, "learning_rate": 0.5}, context)
    model._fit(frame, target, 5)
    unseen = frame.assign(id=pd.Categorical(["new"] * 600))
    assert (model._predict(unseen) == target).mean() > 0.97


def test_rare_and_unseen_levels_join_the_missing_values():
    frame = pd.DataFrame({"kind": pd.Categorical(list("abbcc")), "text": list("xxyzw"), "flag": [True] * 5})
    new = pd.DataFrame(
        {"kind": pd.Categorical(["c", "a", "d"]), "text": ["x", "y", None], "flag": [False] * 3}
    )
    expected = [[1, 0, 0], [2, 1, 0], [2, 1, 0]]
    np.testing.assert_array_equal(Encoder.to_native(frame, max_levels=3).apply(new), expected)


def test_stopping_returns_the_best_round_soon_after_it():
    rounds = []
    best, at = Schedule(0.25, 4).stop_early(
        lambda: rounds.append(1), lambda: np.array([len(rounds)]), lambda output: 1 + abs(output[0] - 30)
    )
    assert (best[0], at) == (30, 30)
    assert len(rounds) < 50


def test_stopping_weighs_classes_and_skips_those_without_training_rows():
    loss = stopping_loss(np.array([0, 1, -1]), np.array([1.0, 3.0, 9.0]), 2, "squared")
    assert loss(np.array([[0.5, 0.5], [0.75, 0.25], [1, 0]])) == pytest.approx(
        (np.log(2) + 3 * np.log(4)) / 4
    )


def test_the_final_fit_is_slower_and_goes_further():
    assert Schedule(0.25, 4).final([10, 20, 30]) == (0.0625, 104)
    assert Schedule(0.25, 4, given_rate=0.1).final([10, 20, 30]) == (0.1, 26)
    rate, rounds = Schedule(0.25, 4).final([200, 200, 200])
    assert rounds < 1100
    assert rate * rounds > 2 * 0.25 * 200


@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 1.0), (3, 0.5), (3, 0.0)])
def test_the_elastic_net_is_scikit_learns(classes, l1_ratio):
    X, y = load_wine(return_X_y=True)
    y, settings = np.minimum(y, classes - 1), {"C": 0.1, "l1_ratio": l1_ratio, "class_weight": {0: 2}}
    saga = LogisticRegression(solver="saga", tol=1e-8, max_iter=10_000, random_state=0, **settings)
    theirs, ours = (
        make_pipeline(StandardScaler(), saga).fit(X, y),
        ElasticNetLogistic(tol=1e-7, **settings).fit(X, y),
    )
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-4)
    assert ((ours.coef_ == 0) == (saga.coef_ == 0)).all()


def test_the_baseline_answers_with_the_class_shares():
    record = job("baseline", noisy_table(share=0.2))
    assert (set(record["predicted"]), score_of(record, "auc")) == ({0}, 0.5)
    assert record["probabilities"][:2] == pytest.approx(record["training_summary"] / record["train_rows"])


@pytest.mark.parametrize("use", ["catboost", "catboost.CatBoostClassifier"])
def test_probabilities_go_by_the_estimators_own_order_of_classes(use):
    table = replace(noisy_table(300, distance=2), classes=("no", "yes"))
    params = {"class_weights": {"yes": 2, "no": 1}, "iterations": 30}
    assert score_of(job({"use": use, "params": params, "calibrate": False}, table), "auc") > 0.8


def test_weighted_classes_do_not_stop_the_trees_at_once():
    weighted = {"use": "hist_gradient_boosting", "params": {"class_weight": {"1": 20}}}
    assert job(weighted, noisy_table(1500, share=0.05, distance=2))["params"]["max_iter"] > 15


def test_catboost_with_given_rounds_takes_a_rate_near_the_librarys_own():
    from catboost import CatBoostClassifier

    table, learner = noisy_table(400), {"use": "catboost", "params": {"iterations": 20}}
    cell, [pipeline] = cell_for(plan_of(), table), plan_of(learners=[learner], tuning=ONE_POINT).pipelines
    fitted = Fitter(cell, pipeline, choose(cell, pipeline)).fit()
    plain = CatBoostClassifier(iterations=20, verbose=0, allow_writing_files=False)
    plain.fit(table.values[cell.train_rows], table.target[cell.train_rows])
    [booster] = [each for each in vars(fitted.model).values() if hasattr(each, "learning_rate_")]
    assert 0.5 < booster.learning_rate_ / plain.learning_rate_ < 2


def test_on_a_gpu_catboost_samples_no_columns():
    [on_gpu, plain] = plan_of(
        learners=[{"use": "catboost", "name": "gpu", "resources": {"gpus": 1}}, "catboost"]
    ).pipelines
    assert set(plain.space) - set(on_gpu.space) == {"rsm"}
