import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench._analysis.stored import StoredRun
from bench._analysis.time_scores import entropy_score
from bench._report.parts import Paragraph
from bench._report.sections.times import times
from bench._stats.pareto import pareto_front
from tests.support.synthetic import Learner, Study, add_run, failure, stored_rows


def test_equation_3():
    assert entropy_score(np.array([1.0, 3.0, 1.5, np.nan])).tolist() == pytest.approx(
        [1, 0, 0.75, np.nan], nan_ok=True
    )
    assert entropy_score(np.array([0.3, 0.1 + 0.2])).tolist() == [1, 1]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 4), st.booleans()), min_size=1, max_size=8))
def test_the_front_holds_exactly_the_undominated(points):
    accuracy, seconds, eligible = map(np.array, zip(*points, strict=True))
    expected = [
        ok and not any(rival and a >= mine and s <= time and (a, s) != (mine, time) for a, s, rival in points)
        for mine, time, ok in points
    ]
    assert pareto_front(-accuracy / 4, seconds.astype(float), eligible).tolist() == expected


def test_tables_2_to_4_by_hand(home):
    def measured(accuracy, entropy, seconds):
        sizes = {"attributes": 10, "test_rows": 100, "train_rows": 400}
        scores = {
            "accuracy": accuracy,
            "error": 1 - accuracy,
            "f1": 0.6,
            "auc": 0.7,
            "cross_entropy": entropy,
        }
        return sizes | scores | {"predict_seconds": seconds, "train_seconds": 8 * seconds}

    def adjust(job):
        if (job["learner"], job["dataset"]) == ("fragile", "b"):
            return failure()
        return {
            "fast": measured(0.8, 0.6, 0.001),
            "slow": measured(0.9, 0.2, 0.002) | {"processor": "Another CPU"},
            "fragile": measured(0.99, 0.4, 0.0005),
            "mute": measured(0.5, None, 0.001) | {"auc": None},
        }[job["learner"]]

    learners = dict.fromkeys(["fast", "slow", "fragile", "mute"], Learner())
    run = add_run(home, Study(learners, ("a", "b"), iterations=1, adjust=adjust))
    stored = StoredRun(home, run)
    cells = {(row["dataset"], row["learner"]): row for row in stored_rows(home, run, "run_dataset_times")}
    means = {row["learner"]: row for row in stored_rows(home, run, "run_time_scores")}
    fragile = (0.99 + 0.6 + 0.7 + 0.5) / 4 / math.exp(0.5)
    assert {name: cells["a", name]["score_by_predict"] for name in learners} == pytest.approx(
        {
            "fast": (0.8 + 0.6 + 0.7 + 0) / 4 / math.e,
            "slow": (0.9 + 0.6 + 0.7 + 1) / 4 / math.exp(2),
            "fragile": fragile,
            "mute": (0.5 + 0.6) / 2 / math.e,
        }
    )
    assert cells["b", "fast"]["score_by_predict"] == cells["a", "fast"]["score_by_predict"]
    assert (cells["b", "fragile"]["score_by_predict"], cells["b", "fragile"]["predict_seconds"]) == (0, None)
    assert means["fragile"]["score_by_predict"] == pytest.approx(fragile / 2)
    assert (means["fast"]["t_train"], means["fast"]["accuracy_by_train"]) == pytest.approx(
        (2, 0.8 / math.exp(2))
    )
    assert [name for name in learners if means[name]["pareto_predict"]] == ["fast", "slow"]
    assert (cells["a", "fast"]["test_rows"], cells["a", "fast"]["predict_seconds_per_row"]) == (100, 1e-5)
    timed = {
        row["learner"]: row["timed_datasets"] for row in stored_rows(home, run, "run_rankings", family="all")
    }
    assert (timed["fast"], timed["fragile"]) == (2, 1)
    notes = " ".join(part.text for part in times(stored) if isinstance(part, Paragraph))
    for part in ("Too small to time well: a and b", "different processors"):
        assert part in notes
