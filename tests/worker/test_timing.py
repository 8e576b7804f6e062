import os
import subprocess
from pathlib import Path

import pytest

from bench._worker.clock import timed


def test_short_calls_are_repeated_and_a_cold_one_does_not_count(monkeypatch):
    clock, durations = [0.0], iter([1.0, 0.01, 0.09, 0.02])
    monkeypatch.setattr("bench._worker.clock.time.perf_counter", lambda: clock[0])
    _, timing = timed(lambda: clock.append(clock.pop() + next(durations)), warm=False)
    assert (timing.seconds, timing.spread_seconds) == pytest.approx((0.02, 0.08))


def test_waiting_for_a_core_is_not_timed():
    if not Path("/proc/self/schedstat").exists():
        pytest.skip("only Linux tells how long a process waits for a core")
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    rivals = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(3)]
    try:
        _, timing = timed(lambda: sum(range(10**7)), warm=True)
    finally:
        os.sched_setaffinity(0, allowed)
        for rival in rivals:
            rival.kill()
            rival.wait()
    # With the wait it would be four times as much.
    assert timing.seconds < 2 * timing.cpu_seconds
