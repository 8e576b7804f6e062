"""Times of calls, by a clock that stands still while a job is suspended or waits for a core."""

from __future__ import annotations

import ctypes
import mmap
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

# A supervisor looks many times a second. After a longer silence it has been suspended, with its jobs.
_MAX_SILENCE_SECONDS = 1.0
# A call is repeated at least three times if it is short, and up to five while all fit in the budget.
SHORT_SECONDS = 0.02
_BUDGET_SECONDS = 0.005
_MIN_CALLS, _MAX_CALLS = 3, 5
# Beyond this, what a first call spends on imports and page faults no longer matters.
_COLD_MATTERS_SECONDS = 2.0

_Value = TypeVar("_Value")


class _Readings(ctypes.Structure):
    """A clock's state, in memory that is shared with forks."""

    _fields_ = (("last_tick", ctypes.c_double), ("paused", ctypes.c_double))


class AwakeClock:
    """Counts the time for which a job was suspended. The supervisor ticks it, and its forks read it."""

    def __init__(self) -> None:
        self._shared = _Readings.from_buffer(mmap.mmap(-1, ctypes.sizeof(_Readings)))
        self._shared.last_tick = time.monotonic()

    def tick(self, *, is_stopped: bool) -> float:
        """Return the seconds for which the job has been awake since the last tick."""
        now = time.monotonic()
        elapsed = now - self._shared.last_tick
        was_paused = is_stopped or elapsed > _MAX_SILENCE_SECONDS
        if was_paused:
            self._shared.paused += elapsed
        self._shared.last_tick = now
        return 0.0 if was_paused else elapsed

    def paused_seconds(self) -> float:
        # The job may wake before its supervisor has counted the pause.
        silence = time.monotonic() - self._shared.last_tick
        return float(self._shared.paused + (silence if silence > _MAX_SILENCE_SECONDS else 0.0))


_process_clock: AwakeClock | None = None


def follow(clock: AwakeClock) -> None:
    """Make this the clock of the process, and of those that it forks."""
    global _process_clock
    _process_clock = clock


def queued_seconds(process: int | str = "thread-self") -> float:
    """Return how long a process's main thread, or this thread, has waited for a core. Only Linux tells."""
    try:
        return int(Path(f"/proc/{process}/schedstat").read_bytes().split()[1]) / 1e9
    except (OSError, IndexError):
        return 0.0


def paused_seconds() -> float:
    """Return how long this process has been held up in all. Only a supervisor can tell of a suspension."""
    return queued_seconds() + (0.0 if _process_clock is None else _process_clock.paused_seconds())


def awake_seconds() -> float:
    """Return `time.monotonic`, less the time spent held up."""
    return time.monotonic() - paused_seconds()


@dataclass(frozen=True)
class Timing:
    """The median wall and CPU time of a call's repeats, and the range of the wall times."""

    seconds: float
    cpu_seconds: float
    spread_seconds: float | None
    #: The CPU time of a first call that did not count.
    cold_cpu_seconds: float


def timed(call: Callable[[], _Value], *, warm: bool) -> tuple[_Value, Timing]:
    """Time a call, and repeat it if it is short. Unless the code is `warm`, the first call does not count."""
    walls: list[float] = []
    cpus: list[float] = []
    cold_cpu = 0.0
    while True:
        paused = paused_seconds()
        cpu, wall = time.process_time(), time.perf_counter()
        value = call()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        # Being held up does not count. If the supervisor alone was, the CPU time shows it.
        wall = min(wall, max(wall - (paused_seconds() - paused), cpu))
        if not warm and wall < _COLD_MATTERS_SECONDS:
            warm, cold_cpu = True, cpu
            continue
        walls.append(wall)
        cpus.append(cpu)
        enough = len(walls) >= _MIN_CALLS and sum(walls) >= _BUDGET_SECONDS
        if enough or walls[0] >= SHORT_SECONDS or len(walls) == _MAX_CALLS:
            spread = max(walls) - min(walls) if len(walls) > 1 else None
            return value, Timing(statistics.median(walls), statistics.median(cpus), spread, cold_cpu)
