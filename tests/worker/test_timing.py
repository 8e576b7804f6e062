import pytest

from bench._worker.timing import timed


def test_short_calls_are_repeated_and_a_cold_one_does_not_count(monkeypatch):
    clock, durations = [0.0], iter([1.0, 0.01, 0.09, 0.02])
    monkeypatch.setattr("bench._worker.timing.time.perf_counter", lambda: clock[0])
    _, timing = timed(lambda: clock.append(clock.pop() + next(durations)), warm=False)
    assert (timing.seconds, timing.spread_seconds) == pytest.approx((0.02, 0.08))
