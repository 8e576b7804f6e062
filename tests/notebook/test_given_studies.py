"""Studies that are given as dicts, with frames and objects."""

import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import bench
from bench._datasets.prepare import fetch
from bench._datasets.table import Table
from bench._datasets.table_rows import TableRows
from bench._notebook.dict_study import as_study_file
from bench._study.identity import method_hash
from bench._study.loading import load_study
from bench._study.resolving import resolve
from tests.support.studies import compute, rows, write_study

NOTEBOOK = """
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

def threshold():
    return 0.0

class Stump(ClassifierMixin, BaseEstimator):
    def __init__(self, column="x"):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (X[self.column] > threshold()).to_numpy(int)

def hits(truth, predicted):
    return float(np.sum(np.asarray(truth) == np.asarray(predicted)))
"""


@pytest.fixture
def notebook():
    namespace = {"__name__": "__main__"}
    exec(NOTEBOOK, namespace)
    return namespace


def study_of(*learners, frame=None, **settings):
    x = np.linspace(-1, 1, 40)
    frame = pd.DataFrame({"x": x, "y": x > 0}) if frame is None else frame
    dataset = {"frame": frame, "target": "y"}
    return {
        "datasets": [dataset],
        "learners": list(learners),
        "resampling": {"kind": "cv", "folds": 2},
        **settings,
    }


def methods(path):
    return [method_hash(each.pipeline) for each in resolve(load_study(path)).pipelines]


def methods_of(home, *learners, **settings):
    with as_study_file(home, study_of(*learners, **settings)) as path:
        return methods(path)


def frame_seen(home, frame):
    with as_study_file(home, study_of("lda", frame=frame)) as path:
        [summary] = fetch(load_study(path).study.datasets[0], home)
    return TableRows(Table.read(home.table(summary.content_hash), summary.table_schema)).frame


def test_an_estimator_has_the_keys_of_the_file_that_spells_it(home, tmp_path):
    tuned = {"name": "tuned", "tune": {"C": [0.5, 2.0]}}
    written = [
        {"use": "sklearn.svm.SVC", "params": {"C": 2, "class_weight": {0: 1, 1: 5}}},
        {"use": "sklearn.svm.SVC", "params": {"kernel": "poly"}, **tuned},
        "sklearn.linear_model.LogisticRegression",
    ]
    given = [
        SVC(C=np.int64(2), class_weight={0: 1, 1: 5}),
        {"name": "tuned", "use": SVC(C=9, kernel="poly"), "tune": {"C": np.array([0.5, 2.0])}},
        LogisticRegression,
    ]
    assert methods_of(home, *given) == methods(write_study(tmp_path, learners=written))


def test_fitting_an_estimator_changes_no_key_and_configuring_it_does(home):
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    before = methods_of(home, pipeline)
    assert methods_of(home, pipeline.fit([[0], [1]], [0, 1])) == before
    assert methods_of(home, pipeline.set_output(transform="pandas")) != before


def test_an_edit_to_a_function_that_an_estimator_calls_gives_new_results(home, notebook, tmp_path):
    def run():
        learners = [{"use": notebook["Stump"](), "input": "frame"}, "baseline"]
        metric = {"use": notebook["hits"], "higher_is_better": True}
        with as_study_file(home, study_of(*learners, metric=metric)) as path:
            computed = compute(home, path, workers=1).to_compute
        return computed, rows("SELECT sum(value) FROM scores WHERE learner = 'Stump' AND metric = 'hits'")[0][
            0
        ]

    assert run() == (4, 40)
    assert run() == (0, 40)
    exec("def threshold():\n    return 0.5", notebook)
    assert run() == (2, 30)


@pytest.mark.slow_fault
def test_a_notebooks_objects_run_on_slurm(home, lab, notebook):
    lab.write_cluster(home)
    learner = {"use": notebook["Stump"], "input": "frame"}
    result = bench.run(study_of(learner, "lda"), cluster="lab")
    assert rows("SELECT cluster FROM runs") == [("lab",)]
    assert result.scores.query("learner == 'Stump' and metric == 'error'")["value"].tolist() == [0, 0]


def test_an_edit_to_a_module_that_a_notebook_uses_changes_the_key(home, notebook, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    exec("def threshold():\n    import limits\n    return limits.LIMIT", notebook)
    keys = set()
    for limit in (1, 2, 1):
        Path("limits.py").write_text(f"LIMIT = {limit}")
        keys.update(methods_of(home, notebook["Stump"]))
    assert len(keys) == 2


def test_a_frame_reaches_its_learner_as_it_is(home):
    frame = pd.DataFrame(
        {
            "count": [1, 2, 3],
            "whole": [1.0, 2.0, np.nan],
            "flag": [True, False, True],
            "code": ["01", "7", None],
            "colour": pd.Categorical(["red", None, "blue"]),
            "grade": pd.Categorical([10, 9, 10]),
            "size": pd.Categorical(["S", "L", "M"], ["S", "M", "L"], ordered=True),
            "day": pd.to_datetime(["2024-01-02 10:30", None, "2024-03-04 00:00"]),
        }
    )
    given = frame.assign(y=["a", "b", "a"]).set_axis(pd.Index([7, 8, 9], name="row"))
    pd.testing.assert_frame_equal(frame_seen(home, given), frame)


@pytest.mark.parametrize(
    "labels",
    [["0", "1"], pd.Categorical(["10", "9"]), [10, 9], [True, False], [0.0, 1.0], ["b", "a"]],
    ids=str,
)
def test_a_model_returns_the_frames_own_labels(labels):
    frame = pd.DataFrame({"x": [0.5, 1.5], "y": labels})
    with pytest.warns(UserWarning, match="Nothing is known of how good"):
        model = bench.fit(study_of("sklearn.tree.DecisionTreeClassifier", frame=frame))
    assert model.predict(frame).tolist() == frame["y"].tolist()
    assert model.score(frame, frame["y"]) == 1


def test_any_frame_that_arrow_reads_will_do(home):
    class Foreign:
        def __arrow_c_stream__(self, requested_schema=None):
            texts = pa.array(["u", "v"], pa.string_view())
            return pa.table({"x": [1.5, 2], "t": texts, "y": [0, 1]}).__arrow_c_stream__()

    assert frame_seen(home, Foreign()).to_dict("list") == {"x": [1.5, 2], "t": ["u", "v"]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"datasets": [pd.DataFrame({"y": [1]})]}, r"datasets\[0\]: give a frame as"),
        ({"datasets": [{"frame": 5}]}, "expected a data frame"),
        ({"datasets": [{"frame": pd.DataFrame({"a": [1]}), "target": [1]}]}, "expected a column's name"),
        (
            {"datasets": [{"frame": pd.DataFrame({"a": [1]}), "target": "b"}]},
            r"^datasets\[0\]: target: unknown column",
        ),
        ({"learners": SVC()}, "learners: expected a list"),
        (
            {"learners": [StandardScaler()]},
            "^Study study: learners: StandardScaler: .* is not a scikit-learn classifier",
        ),
        (
            {"learners": [{"use": SVC(), "params": {"kernel": threading.Lock()}}]},
            "cannot be sent to a worker",
        ),
        ({"seed": object()}, "seed: expected text, a number"),
        ({"metrik": "auc"}, "Did you mean 'metric'"),
    ],
)
def test_a_mistake_in_a_dict_is_named(settings, message):
    with pytest.raises(bench.InputError, match=message):
        bench.plan(study_of("lda") | settings)


def test_a_file_cannot_name_a_class_of_the_main_program(tmp_path):
    with pytest.raises(bench.InputError, match="no worker can import"):
        bench.plan(write_study(tmp_path, learners=["__main__.Stump"]))


def test_old_versions_of_a_dict_are_cleared_away(home):
    for seed in range(8):
        with as_study_file(home, {"seed": seed}) as path:
            assert path.exists()
    assert len(list(path.parent.parent.iterdir())) == 5
