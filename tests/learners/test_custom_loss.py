"""A preset under a loss that the study gives it."""

from dataclasses import replace

import numpy as np
import pytest

from bench._errors import InputError
from bench._methods import registry
from tests.support.jobs import plan_of, run_cell, table_of

RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(size=(400, 1))
# Positive, skewed, and far from 1.
TABLE = table_of(VALUES, 5000 * np.exp(VALUES[:, 0] / 2) * RANDOM.gamma(30, 1 / 30, 400))
TREES = {"hist_gradient_boosting": {"max_iter": 40}, "catboost": {"iterations": 60, "learning_rate": 0.2}}


def plan_for(learner, metric="rmse"):
    if learner["use"] in ("catboost", "lightgbm"):
        pytest.importorskip(learner["use"])
    return plan_of(
        datasets=[{"path": "t.csv", "task": "regression"}],
        learners=[learner],
        metric=metric,
        tuning={"evaluations": 4, "folds": 2},
    )


def record_of(use, parameters, metric="rmse", table=TABLE):
    learner = {"use": use, "params": TREES.get(use, {}) | parameters, "tune": False}
    [record] = run_cell(plan_for(learner, metric), table).values()
    assert record["status"] == "ok", record["message"]
    return record


@pytest.mark.parametrize(
    ("use", "parameters"),
    [
        ("hist_gradient_boosting", {"loss": "poisson"}),
        ("hist_gradient_boosting", {"loss": "gamma"}),
        ("catboost", {"loss_function": "Tweedie:variance_power=1.5"}),
        ("catboost", {"loss_function": "Poisson"}),
        ("catboost", {"objective": "Poisson"}),
        ("catboost", {"objective": "MAE"}),
        ("catboost", {"loss_function": "LogLinQuantile:alpha=0.5"}),
        ("catboost", {"loss_function": "Huber:delta=3000"}),
        ("elastic_net", {"loss": "poisson"}),
    ],
    ids=str,
)
def test_it_comes_close_to_the_noise(use, parameters):
    record = record_of(use, parameters)
    # The noise alone is 15%, and a constant is off by 45%.
    assert np.mean(np.abs(record["predicted_values"] / record["true_values"] - 1)) < 0.22


def test_a_loss_that_depends_on_the_unit_gets_the_target_as_it_is():
    record = record_of("catboost", {"loss_function": "MAPE", "random_seed": 0})
    is_test = np.isin(TABLE.target, record["true_values"])
    reference = pytest.importorskip("catboost").CatBoostRegressor(
        loss_function="MAPE", random_seed=0, verbose=False, allow_writing_files=False, **TREES["catboost"]
    )
    reference.fit(VALUES[~is_test], TABLE.target[~is_test])
    assert record["predicted_values"] == pytest.approx(reference.predict(VALUES[is_test]))


@pytest.mark.parametrize("metric", ["mape", "rmsle", "poisson_deviance"])
def test_the_metric_does_not_change_it(metric):
    by_metric, by_rmse = (
        record_of("hist_gradient_boosting", {"loss": "quantile", "quantile": 0.9}, each)["predicted_values"]
        for each in (metric, "rmse")
    )
    assert by_metric.tolist() == by_rmse.tolist()


def test_a_tiny_target_stays_positive():
    tiny = replace(TABLE, target=TABLE.target * 1e-12)
    record = record_of("hist_gradient_boosting", {"loss": "gamma"}, table=tiny)
    assert np.median(record["predicted_values"] / record["true_values"]) == pytest.approx(1, abs=0.1)


def test_a_search_may_try_losses_that_need_different_targets():
    fixed = {"max_leaf_nodes": 4, "max_features": 1.0, "min_samples_leaf": 10, "l2_regularization": 0.0}
    learner = {"use": "hist_gradient_boosting", "params": fixed, "tune": {"loss": ["squared_error", "gamma"]}}
    [record] = run_cell(plan_for(learner), TABLE).values()
    scores = record["trace_score"]
    assert len(scores) == 2
    assert max(scores) < 0.6 * TABLE.target.std()


def test_only_a_regressor_with_a_loss_of_its_own_gets_a_new_key():
    def is_revised(use, metric="rmse", **parameters):
        [pipeline] = plan_for({"use": use, "params": parameters}, metric).pipelines
        return "own loss" in pipeline.code

    assert is_revised("hist_gradient_boosting", loss="gamma")
    assert is_revised("elastic_net", loss="poisson")
    assert is_revised("hist_gradient_boosting", "mape", loss="absolute_error")
    assert not is_revised("hist_gradient_boosting", loss="absolute_error")
    assert not is_revised("elastic_net", loss="absolute")
    assert not is_revised("hist_gradient_boosting", max_iter=5)
    [classifier] = plan_of(
        learners=[{"use": "hist_gradient_boosting", "params": {"loss": "log_loss"}}]
    ).pipelines
    assert "own loss" not in classifier.code


def test_a_loss_with_several_outputs_is_refused():
    with pytest.raises(InputError, match="does not predict one value"):
        plan_for({"use": "catboost", "params": {"loss_function": "MultiQuantile:alpha=0.1,0.9"}})


def test_lightgbm_s_other_names_are_known_for_all_that_the_preset_sets_or_refuses():
    with pytest.raises(InputError, match="the preset manages loss itself"):
        plan_for({"use": "lightgbm", "params": {"loss": "tweedie"}})
    preset = registry.learner("lightgbm")
    for names in pytest.importorskip("lightgbm").basic._ConfigAliases._get_all_param_aliases().values():
        if set(names) & set(preset.reserved):
            for name in names:
                with pytest.raises(ValueError, match="manages"):
                    preset.canonical_name(name)
        elif set(names) & {*preset.fixed, *preset.space, *preset.aliases}:
            assert len(set(map(preset.canonical_name, names))) == 1, names
