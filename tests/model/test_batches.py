"""A row's prediction depends on that row and the model alone."""

import io
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from typer.testing import CliRunner

import bench
from bench._cli.app import app
from bench._methods.learners.boosting.preset import BoostingPreset
from bench._model import estimator
from tests.support.studies import write_study

# It notices every change of a dtype.
BY_TEXT = """
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

def as_text(frame):
    return frame[["member", "paid", "visits", "rooms", "colour"]].map(str)

def model():
    coded = OneHotEncoder(handle_unknown="ignore")
    return make_pipeline(FunctionTransformer(as_text), coded, LogisticRegression())
"""
PIPELINES = [
    ("lda", "none"),
    ("lightgbm", "none"),
    ("lightgbm", "scale"),
    ("text", "none"),
    ("lda", "framed"),
]


def table(rows, seed, gaps):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": random.normal(size=rows).round(3),
            "member": pd.array(random.random(rows) < 0.5, "boolean"),
            "paid": pd.array(random.random(rows) < 0.5, "boolean"),
            "visits": pd.array(random.integers(4, size=rows), "Int64"),
            "rooms": pd.array(random.integers(4, size=rows), "Int64"),
            "colour": random.choice(["red", "green", "blue"], rows),
            "day": pd.Timestamp("2024-02-11") + pd.to_timedelta(random.integers(5, size=rows), "D"),
        }
    )
    score = frame["size"] + frame["member"] + frame["paid"] + (frame["visits"] + frame["rooms"]) / 2
    for name in gaps:
        frame.loc[random.random(rows) < 0.2, name] = None
    return frame, np.where(score + random.normal(size=rows) > 2.5, "yes", "no")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, (frame, target) = tmp_path_factory.mktemp("batches"), table(300, 0, ["paid", "rooms"])
    frame.assign(y=target).to_parquet(folder / "train.parquet")
    (folder / "by_text.py").write_text(BY_TEXT)
    return write_study(
        folder,
        datasets=[{"path": "train.parquet", "target": "y"}],
        learners=[
            "lda",
            {"use": "lightgbm", "tune": False},
            {"name": "text", "use": "by_text.model", "input": "frame"},
        ],
        steps={"framed": {"use": "sklearn.preprocessing.FunctionTransformer", "input": "frame"}},
        variants=["none", "scale", "framed"],
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("learner", "variant"), PIPELINES)
def test_alone_in_any_batch_and_from_any_file(study, learner, variant, tmp_path, monkeypatch):
    model = bench.fit(study, learner=learner, variant=variant)
    new, _ = table(14, 1, ["size", "member", "paid", "visits", "rooms", "colour", "day"])
    alone = np.vstack([model.predict_proba(new.iloc[[row]]) for row in range(len(new))])
    assert len(np.unique(alone)) > 10
    random = np.random.default_rng(0)
    for size in (2, 5, 14):
        rows = random.permutation(len(new))[:size]
        for frame in (new.iloc[rows], pa.Table.from_pandas(new.iloc[rows])):
            np.testing.assert_allclose(model.predict_proba(frame), alone[rows], atol=1e-12)

    monkeypatch.setattr(estimator, "_BATCH_CELLS", 1)
    (tmp_path / "m").write_bytes(pickle.dumps(model))
    many = pd.concat([new] * 16)
    for name, write in (
        ("new.csv", many.to_csv),
        ("new.parquet", many.to_parquet),
        ("new.xlsx", many.to_excel),
    ):
        write(tmp_path / name, index=False)
        printed = CliRunner().invoke(app, ["predict", str(tmp_path / "m"), str(tmp_path / name)])
        found = pd.read_csv(io.StringIO(printed.stdout))["probability_yes"]
        np.testing.assert_allclose(found, np.tile(alone[:, 1], 16), rtol=1e-6)


def test_python_gets_the_warnings_of_the_command(study):
    with pytest.warns(UserWarning, match="Nothing is known"):
        model = bench.fit(study, learner="lda", variant="none")
    with pytest.warns(UserWarning, match="levels that training did not have, in 3 rows: 'mauve'"):
        model.predict(table(3, 1, [])[0].assign(colour="mauve"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("learner", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("seed", range(2))
def test_boosted_trees_get_the_same_from_a_tables_rows_as_from_their_frame(
    learner, seed, tmp_path, monkeypatch
):
    random, (frame, target) = np.random.default_rng(seed), table(300, seed, ["size", "paid", "colour"])
    frame = frame.assign(
        salt=np.where((target == "yes") ^ (random.random(300) < 0.3), "Na", random.choice(["K", "Ca"], 300)),
        zip=random.choice([101, 20, 3], 300),
        remark=random.choice(["late again", "paid in full", "call back"], 300),
    )
    frame.assign(y=target).to_csv(tmp_path / "t.csv", index=False)
    dataset = {"path": "t.csv", "target": "y", "categorical": ["zip"], "text": ["remark"]}
    study = write_study(tmp_path, datasets=[dataset], learners=[{"use": learner, "tune": False}])
    new = pd.read_csv(tmp_path / "t.csv").head(40)
    from_rows = bench.fit(study).predict_proba(new)
    monkeypatch.setattr(BoostingPreset, "takes_table_rows", False)
    np.testing.assert_array_equal(bench.fit(study).predict_proba(pa.Table.from_pandas(new)), from_rows)
