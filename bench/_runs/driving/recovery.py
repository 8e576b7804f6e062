"""What a lost chunk means for the next try of its jobs."""

from __future__ import annotations

import math
from collections.abc import Sequence

from bench._cluster.backend import Autopsy, Ending, Limits, Resources
from bench._runs.state import RunState, Setback
from bench._secrets import masked
from bench._worker.journal import interrupted_job
from bench._worker.orders import Job

MOST_STRIKES = 3
# Ends the run of a job that is too long for the gaps between preemptions, or that brings nodes down.
MOST_INTERRUPTIONS = 20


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


def needs_own_task(setback: Setback | None) -> bool:
    """The last try is made alone, since a neighbour in the task may have been to blame so far."""
    return setback is not None and setback.strikes == MOST_STRIKES - 1


def write_off(
    state: RunState, missing: Sequence[Job], delivered: int, autopsy: Autopsy, limits: Limits
) -> None:
    """The missing jobs go back in chunks of half the size, with more of what ran out.

    Unless more can be given, the job that was running gets a strike and runs alone from now on.
    If no job was running and none arrived, every job gets one. The scheduler's own doing is no strike.
    """
    culprit = interrupted_job(autopsy.journal)
    if autopsy.ending is Ending.INTERRUPTED:
        _count_interruption(state, [job for job in missing if job.key == culprit], autopsy)
        return
    log = "\n".join(filter(None, [masked(autopsy.log.strip()) or "(the log is empty)", autopsy.hint]))
    for job in missing:
        setback = state.setbacks.setdefault(job.key, Setback(most_jobs=len(missing)))
        before = resources_for(state, setback, limits)
        setback.most_jobs = min(setback.most_jobs, math.ceil(len(missing) / 2))
        if autopsy.ending is Ending.OUT_OF_TIME:
            setback.time_doublings += 1
        if autopsy.ending is Ending.OUT_OF_MEMORY:
            setback.memory_doublings += 1
        if resources_for(state, setback, limits) != before:
            continue
        if job.key == culprit:
            setback.most_jobs = 1
        if job.key == culprit or (culprit is None and not delivered):
            setback.strikes += 1
        if setback.strikes >= MOST_STRIKES:
            state.abandoned[job.key] = f"its task {autopsy.ending} {MOST_STRIKES} times. The log ends:\n{log}"


def _count_interruption(state: RunState, running: Sequence[Job], autopsy: Autopsy) -> None:
    for job in running:
        setback = state.setbacks.setdefault(job.key, Setback(most_jobs=state.to_compute))
        setback.interruptions += 1
        if setback.interruptions >= MOST_INTERRUPTIONS:
            state.abandoned[job.key] = f"its task {autopsy.ending} {MOST_INTERRUPTIONS} times."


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
