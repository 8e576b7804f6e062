"""A model in production takes part as it is, and only on rows that it has not seen."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import bench
from tests.support.studies import compute, rows, write_study

WEEKS = {"kind": "time", "column": "day", "period": "7d", "last": 4}


@pytest.fixture
def weeks(tmp_path):
    """Eight whole weeks from Monday 2026-01-05."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(560, 2)).round(3), columns=["a", "b"])
    frame["day"] = pd.Timestamp("2026-01-05") + pd.to_timedelta(np.arange(560) // 10, "D")
    frame["y"] = np.where(frame["a"] + random.normal(size=560) > 0, "stays", "leaves")
    frame.to_csv(tmp_path / "weeks.csv", index=False)
    return frame


def study_with(folder, *learners, resampling=WEEKS):
    datasets = [{"path": "weeks.csv", "target": "y"}]
    return write_study(folder, datasets=datasets, learners=["lda", *learners], resampling=resampling)


def test_any_scikit_learn_model_is_scored_as_it_is_on_later_rows(home, tmp_path, weeks):
    model = LogisticRegression().fit(weeks[["b", "a"]][:50], weeks["y"][:50])
    joblib.dump(model, tmp_path / "prod.pkl")
    compute(home, study_with(tmp_path, {"model": "prod.pkl", "trained_until": "2026-02-18"}), workers=1)
    stored = bench.sql("SELECT * FROM predictions ORDER BY test_row")
    own, other = (stored[stored["learner"] == name] for name in ("prod", "lda"))
    assert own["test_row"].tolist() == other["test_row"].tolist() == list(range(450, 560))
    np.testing.assert_allclose(
        np.stack(own["probabilities"]), model.predict_proba(weeks[["b", "a"]][450:]), 1e-6
    )


@pytest.mark.filterwarnings("ignore:Nothing is known")
@pytest.mark.parametrize("stated", [{}, {"trained_until": "2026-01-20"}])
def test_a_model_of_ours_knows_how_far_it_was_trained(home, tmp_path, weeks, stated):
    weeks[:490].to_csv(tmp_path / "weeks.csv", index=False)
    (tmp_path / "prod.model").write_bytes(pickle.dumps(bench.fit(study_with(tmp_path))))
    weeks.to_csv(tmp_path / "weeks.csv", index=False)
    compute(home, study_with(tmp_path, {"model": "prod.model", **stated}), workers=1)
    assert rows("SELECT min(test_row), count(*) FROM predictions") == [(490, 140)]
    with pytest.raises(bench.InputError, match="fitted on this data set"):
        bench.plan(study_with(tmp_path, {"model": "prod.model"}, resampling={"kind": "cv"}))


@pytest.mark.parametrize(
    ("learner", "resampling", "message"),
    [
        ({"model": "gone.pkl"}, WEEKS, "there is no file"),
        ({"model": "weeks.csv"}, WEEKS, "is no file of"),
        ({"model": "prod.pkl", "trained_until": "2026-02-18"}, {"kind": "cv"}, "needs splits by date"),
        ({"model": "prod.pkl", "trained_until": "last June"}, WEEKS, "expected a date"),
        ({"model": "prod.pkl", "params": {"C": 2}}, WEEKS, "takes no `params`"),
    ],
)
def test_a_mistake_is_refused(tmp_path, weeks, learner, resampling, message):
    with pytest.raises(bench.InputError, match=message):
        bench.plan(study_with(tmp_path, learner, resampling=resampling))
