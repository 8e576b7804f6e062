import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from bench._worker.metrics import score
from bench._worker.timing import timed


@given(st.integers(0, 10**6), st.integers(2, 5))
def test_scores_equal_those_of_scikit_learn(seed, classes):
    random = np.random.default_rng(seed)
    truth = np.append(np.arange(classes), random.integers(classes, size=20))
    # Few distinct values, so that there are ties.
    weights = random.integers(1, 4, (len(truth), classes))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    predicted = probabilities.argmax(axis=1)
    assert score(truth, predicted, classes, probabilities) == pytest.approx(
        {
            "error": metrics.zero_one_loss(truth, predicted),
            "accuracy": metrics.accuracy_score(truth, predicted),
            "f1": metrics.f1_score(truth, predicted, average="macro"),
            "auc": metrics.roc_auc_score(np.eye(classes)[truth], probabilities, average="macro"),
            "cross_entropy": metrics.log_loss(truth, probabilities),
        }
    )


def test_a_certain_mistake_is_clipped():
    scores = score(np.array([0]), np.array([1]), 2, np.array([[0.0, 1.0]]))
    assert scores["cross_entropy"] == pytest.approx(-np.log(1e-15))


def test_short_calls_are_repeated_and_a_cold_one_does_not_count(monkeypatch):
    clock, durations = [0.0], iter([1.0, 0.01, 0.09, 0.02])
    monkeypatch.setattr("bench._worker.timing.time.perf_counter", lambda: clock[0])
    _, timing = timed(lambda: clock.append(clock.pop() + next(durations)), warm=False)
    assert (timing.seconds, timing.spread_seconds) == pytest.approx((0.02, 0.08))
