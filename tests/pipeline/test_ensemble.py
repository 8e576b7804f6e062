"""An ensemble mixes its members by their inner folds, and reuses their work."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import bench
from bench._datasets.table import TIME
from bench._errors import InputError
from bench._pipeline.selection import choose
from tests.support.jobs import cell_for, mixed_table, plan_of, run_cell, table_of
from tests.support.scores import score_of
from tests.support.studies import compute, rows, troubled, write_study

LABELS_ONLY = {
    "name": "codes",
    "use": "sklearn.multiclass.OutputCodeClassifier",
    "params": {"estimator": {"use": "lda"}},
}
NEAREST = {"use": "knn", "params": {"n_neighbors": 1}}


def test_members_that_each_know_a_part_are_mixed_to_a_gain():
    random = np.random.default_rng(0)
    values = random.normal(size=(3000, 6))
    target = (
        values[:, :4].sum(axis=1) / 2 + 2 * (np.abs(values[:, 4]) > 0.7) + random.logistic(0, 0.3, 3000) > 1
    )
    plan = plan_of(learners=["lda", "rpart", "baseline", "ensemble"], metric="log_loss")
    *members, _, mixed = run_cell(plan, table_of(values, target.astype(int))).values()
    weights = json.loads(mixed["ensemble_weights"])
    assert list(weights) == ["lda", "rpart"]
    assert sum(weights.values()) == pytest.approx(1)
    assert score_of(mixed, "cross_entropy") < 0.97 * min(score_of(each, "cross_entropy") for each in members)


@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_a_member_that_errs_many_times_as_much_gets_next_to_no_weight(metric):
    """Both explain over 90% of the variance."""
    random = np.random.default_rng(0)
    values = random.normal(size=(300, 2))
    table = table_of(values, values.sum(axis=1) + random.normal(0, 0.02, 300))
    learners = ["ensemble", "sklearn.linear_model.LinearRegression", "sklearn.neighbors.KNeighborsRegressor"]
    plan = plan_of(learners=learners, metric=metric)
    assert (
        choose(cell_for(plan, table), plan.pipelines[0]).tuned.chosen["weights"]["KNeighborsRegressor"] < 0.02
    )


def test_on_noise_it_shows_no_skill():
    plan, found = plan_of(learners=["ensemble", "lda", "rpart", NEAREST], metric="auc"), []
    for seed in range(60):
        random = np.random.default_rng(seed)
        table = table_of(random.normal(size=(300, 8)), random.integers(2, size=300))
        found.append(score_of(run_cell(plan, table, order=[0])[0], "auc"))
    assert abs(np.mean(found) - 0.5) < 3 * np.std(found) / len(found) ** 0.5


@pytest.mark.parametrize("resampling", [{"groups": "shop"}, {"kind": "time", "column": "shop"}])
def test_a_member_that_only_remembers_its_group_or_moment_gets_little_weight(resampling):
    random = np.random.default_rng(0)
    of_shops, shop = random.normal(size=(300, 4)), np.arange(1800) // 6
    target = (of_shops[:, 0] + random.normal(0, 1.5, 300) > 0).astype(int)
    table = table_of(of_shops[shop], target[shop], shop=shop, **{TIME: shop})
    plan = plan_of(learners=["ensemble", "lda", NEAREST], metric="log_loss", resampling=resampling)
    assert choose(cell_for(plan, table, 4), plan.pipelines[0]).tuned.chosen["weights"]["lda"] > 0.6
    shuffled = plan_of(learners=["ensemble", "lda", NEAREST], metric="log_loss")
    assert (
        choose(cell_for(shuffled, table_of(table.values, table.target)), shuffled.pipelines[0]).tuned.chosen[
            "weights"
        ]["lda"]
        < 0.2
    )


def test_it_does_without_a_member_that_failed_and_says_so():
    plan = plan_of(learners=["ensemble", "lda", "naiveBayes", troubled("raise", "broken")], metric="log_loss")
    record = run_cell(plan, mixed_table(), order=[0])[0]
    assert list(json.loads(record["ensemble_weights"])) == ["lda", "naiveBayes"]
    assert record["warnings"][0].startswith("Left out broken, which failed")


@pytest.mark.filterwarnings("ignore:Nothing is known")
@pytest.mark.parametrize("is_number", [False, True])
def test_added_to_a_finished_study_it_alone_is_computed_and_its_model_is_the_jobs(home, tmp_path, is_number):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, 3)).round(3), columns=list("abc"))
    amount = frame["a"] * frame["b"] + frame["c"] + random.normal(0, 0.3, 200)
    frame.assign(y=amount if is_number else amount > 0).to_csv(tmp_path / "t.csv", index=False)
    members = ["elastic_net", "rbfsvm", "lightgbm"]
    settings = {
        "datasets": [{"path": "t.csv", "target": "y"}],
        "metric": "rmse" if is_number else "mcc",
        "tuning": {"evaluations": 2},
    }
    first = compute(home, write_study(tmp_path, learners=members, **settings), workers=1).run_id
    study = write_study(tmp_path, learners=[*members, "ensemble"], **settings)
    compute(home, study, workers=1)
    assert rows(f"SELECT DISTINCT learner, status FROM results WHERE run_id != '{first}'") == [
        ("ensemble", "ok")
    ]
    assert bench.plan(study).finished == 8

    jobs = bench.sql("SELECT * FROM results WHERE iteration = 1").set_index("learner")
    used = [name for name, weight in json.loads(jobs["params"]["ensemble"])["weights"].items() if weight]
    assert jobs["train_seconds"]["ensemble"] == pytest.approx(jobs["train_seconds"][used].sum())
    assert jobs["tuning_seconds"]["ensemble"] >= jobs["tuning_seconds"][members].sum()

    stored = bench.sql(
        "SELECT * FROM predictions WHERE learner = 'ensemble' AND iteration = 1 ORDER BY test_row"
    )
    frame = pd.read_csv(tmp_path / "t.csv")
    train, test = frame.drop(index=stored["test_row"]), frame.loc[stored["test_row"]]
    model = clone(bench.fit(study, learner="ensemble")).set_params(split=1).fit(train, train["y"])
    model = pickle.loads(pickle.dumps(model))
    if is_number:
        np.testing.assert_allclose(model.predict(test), stored["predicted_value"], atol=1e-6)
    else:
        np.testing.assert_allclose(model.predict_proba(test), np.stack(stored["probabilities"]), atol=1e-6)
        assert model.predict(test).tolist() == (stored["predicted"].str.lower() == "true").tolist()


@pytest.mark.parametrize(
    ("learners", "message"),
    [
        (["lda", "baseline", "ensemble"], "needs two other learners"),
        (["lda", "qda", {"use": "ensemble", "of": ["lda", "qdaa"]}], "qdaa.*qda"),
        (["lda", LABELS_ONLY, {"use": "ensemble", "of": ["lda", "codes"]}], "no probabilities"),
        (["lda", "qda", {"use": "ensemble", "params": {"voting": "hard"}}], "takes no `params`"),
    ],
)
def test_a_mistake_is_refused(learners, message):
    with pytest.raises(InputError, match=message):
        plan_of(learners=learners)


@pytest.mark.filterwarnings("ignore:The benchmark did not")
def test_a_member_that_failed_in_the_jobs_is_not_in_the_saved_ensemble(home, tmp_path, gate):
    from bench._runs.driving import finishing

    gate.close()
    study = write_study(
        tmp_path, learners=["lda", "gaussian_nb", troubled("raise", folder=str(gate.folder)), "ensemble"]
    )
    finishing.analyse(home, compute(home, study).run_id)
    gate.open()
    assert list(bench.fit(study, learner="ensemble").params_["weights"]) == ["lda", "gaussian_nb"]


@pytest.mark.slow_fault
def test_an_ensemble_follows_the_file_that_a_member_reads(home, tmp_path, monkeypatch):
    (tmp_path / "reader.py").write_text(
        "import os, pathlib\nfrom sklearn.naive_bayes import GaussianNB\n"
        "class Reader(GaussianNB):\n"
        "    def fit(self, X, y):\n"
        "        self.var_smoothing = float(pathlib.Path(os.environ['SMOOTHING']).read_text())\n"
        "        return super().fit(X, y)\n"
    )
    monkeypatch.setenv("SMOOTHING", str(setting := tmp_path / "smoothing.txt"))
    study = write_study(tmp_path, learners=["reader.Reader", {"use": "rpart", "tune": False}, "ensemble"])
    seen = []
    for text in (None, "1e-9", "50", "1e-9"):
        if text:
            setting.write_text(text)
        computed = compute(home, study).to_compute
        seen.append((computed, rows("SELECT status, cross_entropy FROM results ORDER BY learner, iteration")))
    assert [computed for computed, _ in seen] == [6, 4, 4, 0]
    assert seen[1][1] == seen[3][1] != seen[2][1]
