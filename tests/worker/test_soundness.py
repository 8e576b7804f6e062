"""No test row reaches what is fitted, and shared work changes no result."""

import json
from dataclasses import replace

import numpy as np
import pytest

from bench._methods.cache import Cache
from bench._pipeline.tuning import NestedSearch
from tests.support.jobs import (
    PAPER_LEARNERS,
    cell_for,
    mixed_table,
    plan_of,
    run_cell,
    table_of,
    without_times,
)
from tests.support.scores import score_of


@pytest.fixture(scope="module")
def whole_cell():
    plan, table = plan_of(learners=[*PAPER_LEARNERS, "knn"], variants="all"), mixed_table()
    records = run_cell(plan, table)
    assert {(record["status"], record.get("message")) for record in records.values()} == {("ok", None)}
    return plan, table, {place: without_times(record) for place, record in records.items()}


@pytest.mark.parametrize("cache_bytes", [0, 30_000, 2**29])
def test_results_are_identical_with_any_cache_in_any_order(whole_cell, cache_bytes):
    plan, table, expected = whole_cell
    order = np.random.default_rng(cache_bytes).permutation(len(plan.pipelines)).tolist()
    records = run_cell(plan, table, order=order, cache=Cache(cache_bytes))
    assert {place: without_times(record) for place, record in records.items()} == expected


def test_other_test_rows_and_labels_change_nothing_that_is_tuned_or_fitted(whole_cell):
    plan, table, expected = whole_cell
    tested = cell_for(plan, table).test_rows
    # One row stays as a probe of the fitted pipeline.
    values, target = table.values.copy(), table.target.copy()
    values[tested[1:], :4] = np.random.default_rng(1).normal(1000, 500, (len(tested) - 1, 4))
    values[tested[1:], 4] = np.nan
    target[tested] = (target[tested] + 1) % 3
    records = run_cell(plan, replace(table, values=values, target=target))
    for place, before in expected.items():
        after = without_times(records[place])
        for name in ("status", "params", "inner_score", "trace_params", "trace_score", "notes"):
            assert after.get(name) == before.get(name), (plan.pipelines[place], name)
        assert after["predicted"][0] == before["predicted"][0]
        assert after["probabilities"][:3] == pytest.approx(before["probabilities"][:3], abs=1e-6)


def test_noise_labels_give_chance_error_though_the_inner_error_flatters():
    plan = plan_of(
        learners=["naiveBayes"],
        variants=["ro+pca+fil"],
        steps={"fil": {"percentage": {"low": 0.05, "high": 0.5}}},
    )
    records = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        records += run_cell(
            plan, table_of(random.normal(size=(60, 20)), random.integers(2, size=60))
        ).values()
    # 480 test rows: the standard error is 0.023.
    assert np.mean([score_of(record, "error") for record in records]) == pytest.approx(0.5, abs=0.06)
    assert np.mean([record["inner_score"] for record in records]) < 0.46


@pytest.mark.parametrize("learner", ["rpart", "randomForest", "rbfsvm"])
@pytest.mark.parametrize("metric", ["error", "mcc", "auc", "brier"])
def test_the_short_cuts_of_tuning_give_what_a_plain_fit_does(learner, metric, monkeypatch):
    from bench._methods.learners.model import Model
    from bench.learners import RBFSVM, RandomForest, RPart

    ranges = {"ntree": {"low": 100, "high": 2000}} if learner == "randomForest" else {}
    plan = plan_of(learners=[{"use": learner, "tune": ranges}], tuning={"evaluations": 6, "metric": metric})
    table = mixed_table(150)
    trace = "trace_score"
    quick = run_cell(plan, table)[0][trace]
    assert len(quick) == 6
    assert None not in quick
    for kind in (RBFSVM, RandomForest, RPart):
        monkeypatch.setattr(kind, "_validate", Model._validate)
    assert run_cell(plan, table)[0][trace] == quick


def test_the_budget_is_ten_plus_forty_trials_a_parameter():
    records = run_cell(plan_of(learners=["lda", "rpart"], variants=["none", "fil"], tuning={}), mixed_table())
    assert [record["evaluations"] for record in records.values()] == [0, 50, 100, 150]
    tuned = records[3]
    assert tuned["params"] == tuned["trace_params"][np.argmin(tuned["trace_score"])]


def test_a_filter_that_keeps_everything_equals_no_filter():
    plan = plan_of(
        learners=["nnet", "randomForest"], variants=["none", "fil"], steps={"fil": {"percentage": 1}}
    )
    records = [without_times(record) | {"method": ""} for record in run_cell(plan, mixed_table()).values()]
    assert records[0] == records[1]
    assert records[2] == records[3]


def test_auto_takes_the_variant_with_the_least_inner_error():
    plan, table = plan_of(learners=["naiveBayes"], variants=["all", "auto"]), mixed_table()
    *singles, auto = run_cell(plan, table).values()
    fitters = [NestedSearch(cell_for(plan, table), each) for each in plan.pipelines[:8]]
    inner = [
        record["inner_score"] or fitter.loss(pipeline.variant, {})
        for record, fitter, pipeline in zip(singles, fitters, plan.pipelines, strict=False)
    ]
    assert json.loads(auto["params"])["variant"] == plan.pipelines[np.argmin(inner)].variant
    assert auto["predicted"].tolist() == singles[np.argmin(inner)]["predicted"].tolist()


def test_the_outlier_quantile_can_be_tuned():
    plan = plan_of(variants=["ro"], steps={"ro": {"quantile": "tune"}})
    assert json.loads(run_cell(plan, mixed_table())[0]["params"]).keys() == {"ro.alpha", "ro.quantile"}


def test_the_cache_keeps_its_bound():
    cache, made = Cache(2**20), []
    for key in [*range(20), 19, 0]:
        cache.get(key, lambda key=key: made.append(key) or np.zeros(2**14))
    assert made == [*range(20), 0]
