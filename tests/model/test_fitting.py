"""A fitted model is the benchmark's pipeline, and lives on without the benchmark."""

import io
import itertools
import pickle
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_score
from typer.testing import CliRunner

import bench
from bench._cli.app import app
from bench._home import Home
from bench._runs.driving import finishing
from tests.support.studies import compute, write_study

MODULE = """
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

def doubled(frame):
    import factors
    return frame[["size"]] * factors.FACTOR

def clipping():
    return FunctionTransformer(lambda frame: frame.assign(size=frame["size"].clip(-1, 1)))

def by_name():
    coded = (OneHotEncoder(handle_unknown="ignore"), ["colour"])
    columns = make_column_transformer(coded, (FunctionTransformer(doubled), ["size", "noise"]))
    return make_pipeline(columns, ExtraTreesClassifier(5, max_depth=3))
"""
LEARNERS = [
    {"use": "elastic_net", "tuning": {"evaluations": 3}},
    {"name": "svm", "use": "sklearn.svm.LinearSVC", "params": {"max_iter": 50_000}},
    {"name": "mine", "use": "mine.by_name", "input": "frame"},
]


def customers(rows=90):
    random = np.random.default_rng(0)
    size, colour = random.normal(size=rows).round(3), random.choice(["red", "green", "blue"], rows)
    label = np.digitize(size + (colour == "red") + random.normal(0, 0.4, rows), [-0.2, 0.9])
    frame = pd.DataFrame({"size": size, "colour": colour, "noise": random.normal(size=rows).round(3)})
    frame.loc[::11, "noise"] = np.nan
    frame.loc[[4], "colour"] = "pink"
    return frame.assign(shop=np.arange(rows) // 3, label=np.array([9, 10, -1])[label])


@pytest.fixture(scope="module")
def benchmarked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitting")
    customers().to_csv(folder / "customers.csv", index=False)
    (folder / "mine.py").write_text(MODULE)
    (folder / "factors.py").write_text("FACTOR = 2")
    study = write_study(
        folder,
        datasets=[{"path": "customers.csv", "target": "label"}],
        learners=LEARNERS,
        steps={"clip": {"use": "mine.clipping", "input": "frame"}},
        variants=["none", "scale+clip"],
        resampling={"kind": "cv", "folds": 3, "groups": "shop"},
        metric="log_loss",
    )
    home = Home.open(folder / "home")
    finishing.analyse(home, compute(home, study, workers=1).run_id)
    return study, home.root


@pytest.fixture(autouse=True)
def _without_doubts():
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


def assert_gives_the_jobs_predictions(study, home, learner, variant):
    query = "SELECT * FROM predictions WHERE learner = ? AND variant = ? AND iteration = 2 ORDER BY test_row"
    stored, frame = bench.sql(query, [learner, variant], home=home), customers()
    train, test = frame.drop(index=stored["test_row"]), frame.loc[stored["test_row"]]
    model = bench.fit(study, learner=learner, variant=variant, home=home)
    model = pickle.loads(pickle.dumps(clone(model).set_params(split=2).fit(train, train["label"])))
    assert model.classes_.tolist() == [-1, 9, 10]
    assert model.predict(test).tolist() == stored["predicted"].astype(int).tolist()
    # Stored classes are sorted as text.
    np.testing.assert_allclose(
        model.predict_proba(test)[:, [0, 2, 1]], np.stack(stored["probabilities"]), atol=1e-6
    )


@pytest.mark.parametrize("variant", ["none", "scale+clip"])
@pytest.mark.parametrize("learner", ["elastic_net", "svm", "mine"])
def test_on_a_splits_training_rows_it_gives_that_jobs_predictions(benchmarked, learner, variant):
    assert_gives_the_jobs_predictions(*benchmarked, learner, variant)


@pytest.mark.slow_fault
def test_so_do_compiled_learners_presets_and_samplers_going_forward_in_time(tmp_path, home):
    pytest.importorskip("imblearn")
    customers().to_csv(tmp_path / "customers.csv", index=False)
    learners, variants = ["rpart", "randomForest", "lightgbm"], ["fil", "more"]
    study = write_study(
        tmp_path,
        datasets=[{"path": "customers.csv", "target": "label", "duplicates": "group"}],
        learners=learners,
        steps={"more": {"use": "imblearn.over_sampling.RandomOverSampler"}},
        variants=variants,
        resampling={"kind": "time", "column": "shop", "folds": 3},
        tuning={"evaluations": 3},
    )
    compute(home, study, workers=1)
    for learner, variant in itertools.product(learners, variants):
        assert_gives_the_jobs_predictions(study, home.root, learner, variant)


def test_the_choice_carries_its_study_and_its_promise(benchmarked):
    study, home = benchmarked
    state = np.random.get_state()[1].copy()
    model = bench.fit("tiny", home=home)
    choice = bench.sql("FROM choices", home=home).iloc[0]
    assert (model.study_, model.learner_, model.variant_) == ("tiny", choice["learner"], choice["variant"])
    assert (model.estimate_["metric"], model.estimate_["score"]) == (
        "cross_entropy",
        pytest.approx(choice["promised"]),
    )
    assert model.estimate_["score_low"] < model.estimate_["score"] < model.estimate_["score_high"]
    assert "customers.csv" in model.definition_
    assert "l1_ratio" in bench.fit(study, learner="elastic_net", home=home).params_
    assert (np.random.get_state()[1] == state).all()


def test_scikit_learn_takes_it_for_a_classifier(benchmarked):
    model, frame = bench.fit(benchmarked[0], learner="svm", home=benchmarked[1]), customers()
    assert is_classifier(model)
    assert list(model.feature_names_in_) == ["size", "colour", "noise"]
    assert cross_val_score(model, frame, frame["label"], cv=2, scoring="roc_auc_ovr").min() > 0.7
    with pytest.raises(bench.InputError, match="lacks 1 column that the model needs: 'size'"):
        model.predict(frame.drop(columns="size"))


def test_an_edited_study_has_no_leader_and_no_estimate(benchmarked):
    study, home = benchmarked
    edited = study.with_name("edited.yaml")
    edited.write_text(study.read_text().replace("folds: 3", "folds: 4"))
    with pytest.raises(bench.InputError, match="changed after its last run"):
        bench.fit(edited, home=home)
    with pytest.warns(UserWarning, match="Nothing is known of how good svm is"):
        assert bench.fit(edited, learner="svm", variant="none", home=home).estimate_ is None
    with pytest.raises(bench.InputError, match=r"unknown learner 'svn'. Did you mean 'svm'"):
        bench.fit(study, learner="svn", home=home)


def test_the_commands_fit_and_predict(benchmarked, tmp_path, monkeypatch):
    def command(*words):
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)

    (study, home), path, new = benchmarked, tmp_path / "my.model", tmp_path / "new.csv"
    monkeypatch.setenv("BENCHGRID_HOME", str(home))
    for _ in range(2):
        fitted = command("fit", study, "--learner", "mine", "--output", path).stdout
    assert fitted.splitlines()[-1] == str(path)
    assert "trust it" in fitted
    monkeypatch.setenv("BENCHGRID_HOME", str(tmp_path / "none"))
    new.write_text("noise;who;colour;size\n;=1+1;mauve;-2,5\n0,1;b;red;2,5\n")
    printed = command("predict", path, new, "--keep", "who")
    found = pd.read_csv(io.StringIO(printed.stdout))
    assert list(found) == ["who", "predicted", "probability_-1", "probability_9", "probability_10"]
    assert found[["who", "predicted"]].to_numpy().tolist() == [["'=1+1", 9], ["b", -1]]
    assert "'mauve'" in printed.stderr
    assert not (tmp_path / "none").exists()
    assert "mine" not in sys.modules

    with pytest.raises(bench.InputError, match="is no benchgrid model, so it stays"):
        command("fit", study, "--output", new)
    with pytest.raises(bench.InputError, match="The model comes first"):
        command("predict", new, path)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(bench.InputError, match="is damaged"):
        command("predict", path, new)
