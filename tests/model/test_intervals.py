"""Prediction intervals follow the row, predictions stay within the target's bounds, and quantiles cover."""

import numpy as np
import pandas as pd
import pytest

import bench
from tests.support.studies import rows

pytestmark = pytest.mark.filterwarnings("ignore:Nothing is known")
LINEAR = {"use": "elastic_net", "tune": False}


def table(count, target, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 2)), columns=["a", "b"])
    frame["kind"] = np.where(random.random(count) < 0.15, "firm", "person")
    return frame.assign(y=target(frame, 2 * frame["a"] - frame["b"], random.normal(size=count)))


def study(frame, learners, **settings):
    return {
        "datasets": [{"frame": frame, "target": "y", "task": "regression"}],
        "learners": learners,
        **settings,
    }


TARGETS = {
    "even": lambda frame, signal, noise: signal + noise,
    "prices": lambda frame, signal, noise: np.exp(5 + 0.3 * signal + 0.25 * noise),
    "segments": lambda frame, signal, noise: signal + noise * np.where(frame["kind"] == "firm", 5, 0.5),
}


@pytest.mark.parametrize("name", TARGETS)
def test_intervals_cover_in_each_tenth_and_segment(name, home):
    model, new = bench.fit(study(table(3000, TARGETS[name], 0), [LINEAR])), table(20_000, TARGETS[name], 1)
    predicted, (low, high) = model.predict(new), model.predict_interval(new).T
    is_covered = new["y"].between(low, high)
    assert ((low <= predicted) & (predicted <= high)).all()
    for parts in (pd.qcut(pd.Series(predicted).rank(method="first"), 10), new["kind"]):
        assert is_covered.groupby(parts).mean().between(0.85, 0.95).all()
    assert is_covered[predicted > np.quantile(predicted, 0.99)].mean() > 0.8
    assert model.predict_interval(new[:1])[0] == pytest.approx([low[0], high[0]])


@pytest.mark.parametrize(("lowest", "highest"), [(0, np.inf), (1, 5)], ids=["sales", "ratings"])
def test_predictions_stay_within_what_the_target_can_be(lowest, highest, home):
    def target(frame, signal, noise):
        return (3 + signal + noise).clip(lowest, highest)

    model, new = bench.fit(study(table(500, target, 0), [LINEAR])), table(2000, target, 1)
    every = np.column_stack([model.predict(new), model.predict_interval(new)])
    assert (every.min(), min(every.max(), highest)) == (lowest, every.max())


def test_a_quantile_is_predicted_scored_and_reported(home):
    names = [
        "elastic_net",
        "lightgbm",
        "xgboost",
        "catboost",
        "hist_gradient_boosting",
        "mlp",
        "rbfsvm",
        "randomForest",
    ]
    learners = ["baseline", *({"use": name, "tune": False} for name in names)]
    frame = table(900, TARGETS["even"], 0)
    settings = {"metric": {"pinball": 0.9}, "resampling": {"kind": "cv", "folds": 2}}
    answer = " ".join(bench.run(study(frame, learners, **settings), workers=1).answer)
    coverage = dict(
        rows("SELECT learner, avg((true_value <= predicted_value)::INT) FROM predictions GROUP BY 1")
    )
    assert all(0.68 < each < 0.95 for each in coverage.values()), coverage
    assert (coverage["baseline"], coverage["elastic_net"]) == pytest.approx((0.9, 0.9), abs=0.025)
    assert "of the true values, for a quantile of 90%" in answer


@pytest.mark.parametrize("learner", ["elastic_net", "lightgbm", "mlp", "rbfsvm"])
def test_one_huge_target_does_not_ruin_a_fit_by_mae(learner, home):
    frame, new = table(600, TARGETS["even"], 0), table(1000, TARGETS["even"], 1)
    frame.loc[7, "y"] = 99_999_999
    model = bench.fit(study(frame, [{"use": learner, "tune": False}], metric="mae"))
    assert np.abs(model.predict(new) - new["y"]).mean() < 1.05


def test_a_missing_value_widens_the_interval_in_a_small_table(home):
    def with_missing(count, seed):
        frame = table(count, lambda frame, signal, noise: 3 * signal + noise, seed)
        return frame.assign(a=frame["a"].mask(np.arange(count) % 10 == 0))

    model, new = bench.fit(study(with_missing(300, 0), [LINEAR])), with_missing(5000, 1)
    coverage = new["y"].between(*model.predict_interval(new).T).groupby(new["a"].isna()).mean()
    assert coverage.between(0.8, 0.97).all(), coverage
