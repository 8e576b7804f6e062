"""Forms, seeds, equal budgets and the times that they are judged by."""

import json
import time

import numpy as np
import pandas as pd
import pytest

import bench
from bench._analysis.trials import _main_effects
from bench._errors import InputError
from bench._home import Home
from bench._methods.cache import Cache, Scope
from tests.support.studies import compute, plan_run, rows, write_study

TREE = {
    "name": "tree",
    "use": {
        "classification": "sklearn.tree.ExtraTreeClassifier",
        "regression": "sklearn.tree.ExtraTreeRegressor",
    },
    "tune": {"min_samples_leaf": {"low": 1, "high": 30}, "max_features": {"low": 0.3, "high": 1.0}},
}
FORMS = ["default", "tuned", "ensembled"]
RANDOM = {"tuner": "random", "evaluations": 5}
METRIC = {"classification": "auc", "regression": "rmse"}


def results(learner, home=None):
    return rows(
        f"""SELECT dataset, iteration, status, auc, cross_entropy, rmse, params FROM results
        WHERE learner = '{learner}' ORDER BY ALL""",
        home,
    )


@pytest.mark.parametrize("learner", [TREE, {"name": "boosted", "use": "lightgbm"}], ids=["own", "preset"])
def test_each_form_equals_the_learner_alone_and_comes_from_one_search(home, tmp_path, tables, learner):
    name, untuned = learner["name"], learner | {"name": "untuned", "tune": False}
    tuning = RANDOM if learner is TREE else {"evaluations": 4}
    common = {"datasets": [tables["two"], tables["number"]], "metric": METRIC, "tuning": tuning}
    compute(home, write_study(tmp_path, learners=[learner | {"forms": FORMS}], **common), iterations=1)
    alone = Home.open(tmp_path / "alone")
    only_ensembled = learner | {"name": "only", "forms": ["ensembled"]}
    compute(alone, write_study(tmp_path, learners=[untuned, learner, only_ensembled], **common), iterations=1)

    assert {row[2] for row in results(f"{name}[ensembled]")} == {"ok"}
    assert results(f"{name}[default]") == results("untuned", alone)
    assert results(f"{name}[tuned]") == results(name, alone)
    assert results(f"{name}[ensembled]") == results("only[ensembled]", alone)
    assert rows("SELECT DISTINCT learner FROM traces") == [(f"{name}[tuned]",)]
    for dataset, winner in (("two", "arg_max"), ("number", "arg_min")):
        [(test_score, seconds)] = rows(
            f"SELECT {winner}(test_score, inner_score), sum(seconds) FROM traces WHERE dataset = '{dataset}'"
        )
        [(score, tuning_seconds, peak, size)] = rows(
            f"""SELECT coalesce(auc, rmse), tuning_seconds, peak_memory_bytes, model_bytes FROM history
            WHERE (dataset, learner) = ('{dataset}', '{name}[tuned]')"""
        )
        assert test_score == pytest.approx(score)
        assert 0 < seconds <= tuning_seconds
        assert peak > 10**7 > size > 100


def test_a_test_rows_label_changes_no_trial_weight_or_choice(tmp_path, tables):
    is_tested = pd.read_csv(tmp_path / "folds.csv").repeat_0 == 0
    study = write_study(
        tmp_path,
        datasets=[tables["two"], tables["number"]],
        learners=[TREE | {"forms": FORMS}],
        metric=METRIC,
        tuning=RANDOM,
    )
    choices, test_scores = [], []
    for number in range(2):
        home = Home.open(tmp_path / f"home-{number}")
        compute(home, study, iterations=1)
        choices.append(
            rows("SELECT dataset, evaluation, params, inner_score FROM traces ORDER BY ALL", home)
            + rows("SELECT dataset, learner, params, calibrated, threshold FROM history ORDER BY ALL", home)
        )
        test_scores.append(rows("SELECT test_score FROM traces ORDER BY dataset, evaluation", home))
        for name in ("two", "number"):
            table = pd.read_csv(tmp_path / f"{name}.csv")
            table.loc[is_tested, "y"] = np.roll(table.y[is_tested], 7)
            table.to_csv(tmp_path / f"{name}.csv", index=False)
    assert choices[0] == choices[1]
    assert all(before != after for before, after in zip(*test_scores, strict=True) if before != (0.5,))


def test_the_fitted_ensemble_of_trials_is_the_scored_one(home, tmp_path, tables):
    study = write_study(
        tmp_path, datasets=[tables["number"]], learners=[TREE | {"forms": FORMS}], tuning=RANDOM
    )
    compute(home, study, iterations=1)
    table, folds = pd.read_csv(tmp_path / "number.csv"), pd.read_csv(tmp_path / "folds.csv")
    model = bench.fit(study, learner="tree[ensembled]")
    assert sum(model.params_["weights"].values()) == pytest.approx(1)
    assert len(model.params_["weights"]) > 1
    assert np.corrcoef(model.predict(table[folds.repeat_0 == 0]), table.y[folds.repeat_0 == 0])[0, 1] > 0.4


def test_random_search_gives_a_preset_and_the_arms_of_an_ablation_the_same_trials(home, tmp_path, tables):
    leaves = {"num_leaves": {"low": 2, "high": 128, "log": True}}
    own = {"use": "lightgbm.LGBMClassifier", "tune": leaves, "params": {"n_estimators": 3, "verbose": -1}}
    wider = own | {"name": "wider", "tune": leaves | {"reg_alpha": {"low": 0.0, "high": 1.0}}}
    learners = ["lightgbm", own, wider]
    compute(
        home, write_study(tmp_path, datasets=[tables["two"]], learners=learners, tuning=RANDOM), iterations=1
    )

    tried = rows("SELECT list(params->>'num_leaves' ORDER BY evaluation) FROM traces GROUP BY learner")
    assert len(tried) == 3
    assert len({tuple(values) for (values,) in tried}) == 1
    assert not any(
        json.loads(text).get("drop_losers") for (text,) in rows("SELECT tuning FROM run_pipelines")
    )


def test_a_learner_of_ones_own_can_start_where_it_likes(home, tmp_path, tables):
    start = {"min_samples_leaf": 7, "max_features": 0.5}
    settings = {"datasets": [tables["two"]], "learners": [TREE | {"start": start}]}
    compute(home, write_study(tmp_path, tuning={"evaluations": 3}, **settings), iterations=1)
    assert json.loads(rows("SELECT params FROM traces WHERE evaluation = 1")[0][0]) == pytest.approx(start)
    with pytest.raises(InputError, match="takes no `start`"):
        plan_run(home, write_study(tmp_path, tuning=RANDOM, **settings))


def test_seeds_share_the_splits_and_are_averaged(home, tmp_path, tables):
    learners = [TREE | {"tune": {}}, {"use": "elastic_net", "tune": False}]
    settings = {"datasets": [tables["number"]], "learners": learners}
    compute(home, write_study(tmp_path, **settings))
    result = bench.run(write_study(tmp_path, seeds=3, **settings))

    assert (result.jobs, result.computed) == (36, 24)
    jobs = bench.sql(f"SELECT * FROM history WHERE run_id = '{result.run_id}' AND learner = 'tree'")
    by_seed = jobs.pivot(index="iteration", columns="seed", values="rmse")
    assert (by_seed.nunique(axis=1) == 3).all()
    assert result.leaderboard.set_index("learner").score["tree"] == pytest.approx(by_seed.mean().mean())
    spreads = dict(rows("SELECT learner, seed_sd FROM seed_spreads"))
    assert spreads == pytest.approx({"tree": by_seed.var(axis=1).mean() ** 0.5, "elastic_net": 0}, abs=1e-6)
    assert rows("SELECT DISTINCT count(*) FROM predictions GROUP BY learner, iteration, test_row") == [(3,)]


def test_a_job_is_charged_once_for_the_work_that_others_left_it(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "thread_time", lambda: now[0])
    shared = Scope(cache := Cache())

    def work(key, seconds, *parts):
        def compute():
            now[0] += seconds
            return [part() for part in parts]

        return lambda: shared.get(key, compute)

    table = work("table", 4)
    first, second = work("first", 2, table), work("second", 1, table)
    first()
    assert cache.saved_seconds == 0
    cache.start_job()
    started = now[0]
    for trial in (second, first, first, second):
        trial()
    assert now[0] - started + cache.saved_seconds == 7


def test_the_hyperparameter_that_matters_has_the_importance():
    random = np.random.default_rng(0)
    settings = [
        {"rate": random.random(), "idle": random.random(), "kind": str(random.integers(3))}
        for _ in range(200)
    ]
    losses = [(each["rate"] - 0.5) ** 2 + 0.02 * random.normal() for each in settings]
    shares = _main_effects(list(zip(settings, pd.Series(losses).rank(pct=True), strict=True)))
    assert shares["rate"] > 0.5
    assert max(shares["idle"], shares["kind"]) < 0.03
