"""How many splits a study's CPU time pays for.

Work goes in turns: each is one further split of every data set, for every pipeline. Stored results count with
the time that they took, so a budget buys the same answer however many runs it is spent in.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from pydantic import BaseModel

from bench._errors import InputError
from bench._home import Home
from bench._study.spec import Study
from bench._wording import counted, duration, listed

# Set aside for planning, starting the workers twice, the statistics and the report; and for starting them
# again for ensembles.
_OWN_SECONDS, _FOR_ENSEMBLES = 18, 3
# Of a budget too small for that, jobs still get two thirds, up to this.
_MIN_FOR_JOBS = 10
# Once this share is spent, starting the workers again is not worth what is left.
_ENOUGH = 0.9
# Jobs that outlast their estimates are stopped this far past the budget, and then their ensembles this far.
_OVERRUN, _LAST_OVERRUN = 0.15, 0.2
# The share that goes out on forecasts alone, and the share of the rest that follows the first measurements.
_FIRST_WAVE, _SECOND_WAVE = 0.1, 2 / 3
_SHORTEST_WAVE_SECONDS = 60


class Budget(BaseModel):
    seconds: float
    # Splits in time go from the newest, which says most about the future.
    is_newest_first: bool
    # For each turn: its jobs, and the CPU time of those that stored results stand for.
    jobs: list[int]
    stored_seconds: list[float]
    has_ensemble: bool = False
    # The turns that workers have been given, and those that the run is expected to reach.
    released: int = 0
    reach: int = 0
    is_stopped: bool = False

    def __str__(self) -> str:
        units = ((3600, "h"), (60, "min"), (1, "s"))
        size, unit = next((each for each in units if self.seconds % each[0] == 0), units[-1])
        return f"{self.seconds / size:,g} {unit}"

    @property
    def for_jobs(self) -> float:
        rest = self.seconds - _OWN_SECONDS - _FOR_ENSEMBLES * self.has_ensemble
        return max(rest, min(self.seconds * 2 / 3, _MIN_FOR_JOBS))

    @property
    def expected_jobs(self) -> int:
        """The number of jobs in the rounds that the run is expected to reach."""
        return sum(self.jobs[: self.reach])

    def revise(self, own_seconds: Mapping[int, float], complete: int, *, is_measured: bool) -> None:
        """`own_seconds` has each turn's measured or estimated time, and `complete` turns lack no job."""
        if self.is_stopped:
            return
        totals = [
            0.0,
            *accumulate(each + own_seconds.get(turn, 0) for turn, each in enumerate(self.stored_seconds)),
        ]

        def within(seconds: float) -> int:
            return max(complete, sum(total <= seconds for total in totals) - 1)

        spent = totals[complete]
        affordable = complete if spent >= _ENOUGH * self.for_jobs else within(self.for_jobs)
        self.reach = max(self.released, affordable)
        if complete < self.released:
            return
        left = self.for_jobs - spent
        if not is_measured:
            left *= _FIRST_WAVE
        elif left > max(_SHORTEST_WAVE_SECONDS, 0.4 * self.for_jobs):
            left *= _SECOND_WAVE
        self.released = min(self.reach, max(complete + 1, within(spent + left)))

    def stop_at(self, complete: int) -> None:
        self.released, self.reach, self.is_stopped = complete, complete, True

    def is_overrun(self, own_seconds: float) -> bool:
        spent = sum(self.stored_seconds[: self.released]) + own_seconds
        return spent > self.for_jobs + (_LAST_OVERRUN if self.is_stopped else _OVERRUN) * self.seconds

    def sentence(self, verb: str) -> str:
        splits = f"{self.reach:,} of {counted(len(self.jobs), 'split')}"
        if self.reach == len(self.jobs):
            splits = f"all {len(self.jobs):,} splits" if self.reach > 1 else "the only split"
        elif self.is_newest_first:
            splits = f"the newest {splits}"
        return f"The budget of {self} {verb} {splits}."


def rounds_of_rows(jobs: Mapping[str, Sequence[Any]], *, is_newest_first: bool) -> list[int | None]:
    """For the columns of `run_jobs`. A job that is not selected has none."""
    rows = list(zip(jobs["dataset"], jobs["iteration"], jobs["selected"], strict=True))
    last: dict[str, int] = defaultdict(int)
    for dataset, iteration, is_selected in rows:
        last[dataset] = max(last[dataset], iteration * is_selected)
    return [
        (last[dataset] - iteration if is_newest_first else iteration) if is_selected else None
        for dataset, iteration, is_selected in rows
    ]


def rounds_of_keys(jobs: Mapping[str, Sequence[Any]], *, is_newest_first: bool) -> dict[str, int]:
    """Two data sets with one content share their jobs, which are then done in the earlier turn."""
    turns: dict[str, int] = {}
    for key, turn in zip(jobs["job_key"], rounds_of_rows(jobs, is_newest_first=is_newest_first), strict=True):
        if turn is not None:
            turns[key] = min(turn, turns.get(key, turn))
    return turns


def planned_budget(
    home: Home, study: Study, jobs: Mapping[str, Sequence[Any]], forecasts: Mapping[str, float]
) -> Budget | None:
    """`forecasts` has the jobs to compute, by key. Raises InputError if no split can be paid for."""
    if study.budget is None:
        return None
    # Arrow takes long to import, and whoever reads a run's state needs only `Budget`.
    from bench._store.records import identities, read_index

    is_newest_first = study.resampling.kind == "time"
    turns = rounds_of_keys(jobs, is_newest_first=is_newest_first)
    index = read_index(home, ["job_key", "run_id", "job_cpu_seconds"])
    measured = dict(zip(identities(index), index["job_cpu_seconds"].fill_null(0).to_pylist(), strict=True))
    counts = Counter(rounds_of_rows(jobs, is_newest_first=is_newest_first))
    size = max(turns.values()) + 1
    stored, own = [0.0] * size, dict.fromkeys(range(size), 0.0)
    first: dict[str, float] = defaultdict(float)
    for key, (source, learner) in dict(
        zip(jobs["job_key"], zip(jobs["computed_by"], jobs["learner"], strict=True), strict=True)
    ).items():
        if key in turns:
            seconds = forecasts[key] if key in forecasts else measured.get((key, source), 0.0)
            (own if key in forecasts else stored)[turns[key]] += seconds
            first[learner] += seconds * (turns[key] == 0)
    budget = Budget(
        seconds=study.budget,
        is_newest_first=is_newest_first,
        jobs=[counts[turn] for turn in range(size)],
        stored_seconds=stored,
        has_ensemble=any(each.use == "ensemble" for each in study.learners),
    )
    budget.revise(own, min((turns[key] for key in forecasts), default=size), is_measured=False)
    if not budget.reach:
        raise InputError(
            f"budget: {budget} leaves {duration(budget.for_jobs)} for jobs, and a single split is forecast "
            f"to take {duration(sum(first.values()))}, mostly for {costliest(first)}. Raise the budget, or "
            "leave out the costly learners or tune them less."
        )
    return budget


def costliest(seconds_by_learner: Mapping[str, float]) -> str:
    """The learners that take four fifths of the time, each with its time."""
    named: list[str] = []
    left = total = sum(seconds_by_learner.values())
    for learner, seconds in sorted(seconds_by_learner.items(), key=lambda each: -each[1]):
        if left > 0.2 * total:
            named.append(f"{learner} ({duration(seconds)})")
        left -= seconds
    return listed(named)
