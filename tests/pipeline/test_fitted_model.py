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


def test_a_model_whose_training_rows_are_unknown_is_not_scored(tmp_path, weeks):
    joblib.dump(LogisticRegression().fit(weeks[["a", "b"]], weeks["y"]), tmp_path / "prod.pkl")
    dated = {"name": "dated", "model": "prod.pkl", "trained_until": "2026-02-01"}
    for others in ([], [dated]):
        with pytest.raises(
            bench.InputError, match=r"nothing says which rows prod was trained on.*trained_until"
        ):
            bench.plan(study_with(tmp_path, {"model": "prod.pkl"}, *others))
    assert bench.plan(study_with(tmp_path, {"model": "prod.pkl", "unseen_rows": True})).jobs == 8


def test_a_model_is_scored_though_one_of_its_classes_has_retired(home, tmp_path, weeks):
    weeks.loc[:40, "y"] = "paused"
    weeks.to_csv(tmp_path / "weeks.csv", index=False)
    joblib.dump(LogisticRegression().fit(weeks[["a", "b"]][:200], weeks["y"][:200]), tmp_path / "prod.pkl")
    champion = {"model": "prod.pkl", "trained_until": "2026-02-18"}
    assert not compute(home, study_with(tmp_path, champion, resampling=WEEKS | {"train_window": "2w"})).failed


@pytest.mark.filterwarnings("ignore:Nothing is known")
@pytest.mark.parametrize("metric", ["log_loss", "balanced_accuracy"])
@pytest.mark.parametrize("season", [slice(0, 120, 2), slice(460, 560, 2)], ids=["early", "late"])
def test_calibration_and_rules_keep_a_class_that_no_inner_fold_validates(tmp_path, weeks, metric, season):
    weeks.loc[weeks.index[season], ["b", "y"]] = [
        [8 + each % 5 / 5, "seasonal"] for each in weeks.index[season]
    ]
    weeks.to_csv(tmp_path / "weeks.csv", index=False)
    learner = {"use": "lda_svd", "calibrate": True}
    datasets = [{"path": "weeks.csv", "target": "y", "keep": ["b"]}]
    model = bench.fit(
        write_study(tmp_path, datasets=datasets, learners=[learner], resampling=WEEKS, metric=metric)
    )
    assert set(model.predict(weeks[season])) == {"seasonal"}
    assert model.predict_proba(weeks[season])[:, list(model.classes_).index("seasonal")].min() > 0.9
