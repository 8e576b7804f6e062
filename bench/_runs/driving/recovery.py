"""What a lost chunk means for the next try of its jobs."""

from __future__ import annotations

import math
from collections.abc import Sequence

from bench._cluster.backend import Autopsy, Ending, Limits, Resources
from bench._runs.state import RunState, Setback
from bench._worker.journal import interrupted_job
from bench._worker.orders import Job

MOST_STRIKES = 3


def resources_for(state: RunState, setback: Setback | None, limits: Limits) -> Resources:
    if setback is None:
        return limits.usual
    time_doublings, memory_doublings = map(
        min, (setback.time_doublings, setback.memory_doublings), state.most_doublings
    )
    return Resources(
        min(limits.usual.seconds * 2**time_doublings, limits.caps.seconds),
        min(limits.usual.megabytes * 2**memory_doublings, limits.caps.megabytes),
    )


def write_off(
    state: RunState, missing: Sequence[Job], delivered: int, autopsy: Autopsy, limits: Limits
) -> None:
    """The missing jobs go back in chunks of half the size, with more of what ran out.

    Unless more can be given, the job that was running gets a strike and runs alone from now on.
    If no job was running and none arrived, every job gets one.
    """
    culprit = interrupted_job(autopsy.journal)
    for job in missing:
        setback = state.setbacks.setdefault(job.key, Setback(most_jobs=len(missing)))
        before = resources_for(state, setback, limits)
        setback.most_jobs = min(setback.most_jobs, math.ceil(len(missing) / 2))
        setback.time_doublings += autopsy.ending is Ending.OUT_OF_TIME
        setback.memory_doublings += autopsy.ending is Ending.OUT_OF_MEMORY
        if resources_for(state, setback, limits) != before:
            continue
        if job.key == culprit:
            setback.most_jobs = 1
        if job.key == culprit or (culprit is None and not delivered):
            setback.strikes += 1
        if setback.strikes >= MOST_STRIKES:
            log = autopsy.log.strip() or "(the log is empty)"
            state.abandoned[job.key] = f"its task {autopsy.ending} {MOST_STRIKES} times. The log ends:\n{log}"


def lower_ceiling(state: RunState, refused: Resources, limits: Limits) -> bool:
    """After the site refused more time or memory, ask for one step less. False if nothing was raised."""
    steps = [
        math.ceil(math.log2(asked / usual)) if asked > usual else 0
        for asked, usual in zip(refused, limits.usual, strict=True)
    ]
    if not any(steps):
        return False
    time_ceiling, memory_ceiling = (
        min(ceiling, step - 1) if step else ceiling
        for ceiling, step in zip(state.most_doublings, steps, strict=True)
    )
    state.most_doublings = (time_ceiling, memory_ceiling)
    return True
