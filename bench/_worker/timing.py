"""Times of calls that last from microseconds to hours."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from bench._worker.clock import paused_seconds

# A call is repeated at least three times if it is under _SHORT, and up to five while under _BUDGET in all.
_SHORT_SECONDS = 0.02
_BUDGET_SECONDS = 0.005
_LEAST_CALLS, _MOST_CALLS = 3, 5
# Beyond this, what a first call spends on imports and page faults no longer matters.
_COLD_MATTERS_SECONDS = 2.0

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    spread_seconds: float | None


def timed(call: Callable[[], _Value], *, warm: bool) -> tuple[_Value, Timing]:
    """The call's value and median time. Unless the code is `warm`, the first call does not count."""
    walls: list[float] = []
    cpus: list[float] = []
    while True:
        paused = paused_seconds()
        cpu, wall = time.process_time(), time.perf_counter()
        value = call()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        # Being held up does not count. If the supervisor alone was, the CPU time shows it.
        wall = min(wall, max(wall - (paused_seconds() - paused), cpu))
        if not warm and wall < _COLD_MATTERS_SECONDS:
            warm = True
            continue
        walls.append(wall)
        cpus.append(cpu)
        enough = len(walls) >= _LEAST_CALLS and sum(walls) >= _BUDGET_SECONDS
        if enough or walls[0] >= _SHORT_SECONDS or len(walls) == _MOST_CALLS:
            spread = max(walls) - min(walls) if len(walls) > 1 else None
            return value, Timing(statistics.median(walls), statistics.median(cpus), spread)
