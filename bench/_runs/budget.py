"""How many splits a study's CPU time pays for.

Work goes in rounds: each is one further split of every data set, for every pipeline. Stored results count
with the time that they took, so a budget buys the same answer however many runs it is spent in.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from pydantic import BaseModel

from bench._errors import InputError
from bench._home import Home
from bench._study.spec import Study
from bench._wording import counted, duration, listed

# Set aside for planning, starting the workers twice, the statistics and the report. A small study takes
# 8 to 14, by the load on the machine.
_OVERHEAD_SECONDS = 11
# Set aside for starting the workers again for ensembles.
_ENSEMBLE_OVERHEAD_SECONDS = 2
# Of a budget too small for that, jobs still get two thirds, up to this.
_MIN_FOR_JOBS = 10
# Once this share is spent, starting the workers again is not worth what is left.
_SPENT_SHARE = 0.9
# Jobs that outlast their estimates are stopped this far past the budget. Their ensembles then get this much.
_OVERRUN, _FOR_LAST_ENSEMBLES = 0.15, 0.05
# The share that goes out on forecasts alone, and the share of the rest that follows the first measurements.
_FIRST_WAVE, _SECOND_WAVE = 0.1, 2 / 3
_MIN_WAVE_SECONDS = 60


class JobForecast(NamedTuple):
    """A job's forecast CPU time, and the share of that which it takes at least. A mere guess has 0."""

    seconds: float
    sure_share: float


class Budget(BaseModel):
    """A run's budget of CPU time, and how many rounds have been released to the workers."""

    seconds: float
    # Splits in time go from the newest, which says most about the future.
    is_newest_first: bool
    # For each round: its jobs, and the CPU time of those that stored results stand for.
    jobs: list[int]
    stored_seconds: list[float]
    has_ensemble: bool = False
    # The rounds that workers have been given, and those that the run is expected to reach.
    released: int = 0
    reach: int = 0
    is_stopped: bool = False
    # What the run's jobs had taken when they were stopped for the last ensembles.
    run_seconds_at_stop: float = 0

    def __str__(self) -> str:
        units = ((3600, "h"), (60, "min"), (1, "s"))
        size, unit = next((candidate for candidate in units if self.seconds % candidate[0] == 0), units[-1])
        return f"{self.seconds / size:,g} {unit}"

    @property
    def for_jobs(self) -> float:
        """The seconds that are left for jobs, after the run's overhead."""
        rest = self.seconds - _OVERHEAD_SECONDS - _ENSEMBLE_OVERHEAD_SECONDS * self.has_ensemble
        return max(rest, min(self.seconds * 2 / 3, _MIN_FOR_JOBS))

    @property
    def expected_jobs(self) -> int:
        """The number of jobs in the rounds that the run is expected to reach."""
        return sum(self.jobs[: self.reach])

    def revise(self, run_seconds: Mapping[int, float], complete: int, *, is_measured: bool) -> None:
        """Update `reach` and, once the released rounds are complete, release the next wave of them.

        `run_seconds` has the measured or estimated time of this run's jobs, by round. The first `complete`
        rounds lack no job.
        """
        if self.is_stopped:
            return
        costs = [stored + run_seconds.get(number, 0) for number, stored in enumerate(self.stored_seconds)]
        totals = [0.0, *accumulate(costs)]

        def rounds_within(seconds: float) -> int:
            return max(complete, sum(total <= seconds for total in totals) - 1)

        spent = totals[complete]
        affordable = complete if spent >= _SPENT_SHARE * self.for_jobs else rounds_within(self.for_jobs)
        self.reach = max(self.released, affordable)
        if complete < self.released:
            return
        wave_seconds = self.for_jobs - spent
        if not is_measured:
            wave_seconds *= _FIRST_WAVE
        elif wave_seconds > max(_MIN_WAVE_SECONDS, 0.4 * self.for_jobs):
            wave_seconds *= _SECOND_WAVE
        self.released = min(self.reach, max(complete + 1, rounds_within(spent + wave_seconds)))

    def stop_at(self, complete: int, run_seconds: float = 0) -> None:
        self.released = self.reach = complete
        self.is_stopped, self.run_seconds_at_stop = True, run_seconds

    def is_overrun(self, run_seconds: float) -> bool:
        if self.is_stopped:
            return run_seconds > self.run_seconds_at_stop + _FOR_LAST_ENSEMBLES * self.seconds
        spent = sum(self.stored_seconds[: self.released]) + run_seconds
        return spent > self.for_jobs + _OVERRUN * self.seconds

    def sentence(self, verb: str) -> str:
        """Say how many splits the budget reaches, with a verb such as "paid for" between the two."""
        splits = f"{self.reach:,} of {counted(len(self.jobs), 'split')}"
        if self.reach == len(self.jobs):
            splits = f"all {len(self.jobs):,} splits" if self.reach > 1 else "the only split"
        elif self.is_newest_first:
            splits = f"the newest {splits}"
        return f"The budget of {self} {verb} {splits}."


def rounds_of_rows(jobs: Mapping[str, Sequence[Any]], *, is_newest_first: bool) -> list[int | None]:
    """Return the round of each row of `run_jobs`, or None for a job that is not selected."""
    rows = list(zip(jobs["dataset"], jobs["iteration"], jobs["selected"], strict=True))
    last: dict[str, int] = defaultdict(int)
    for dataset, iteration, is_selected in rows:
        last[dataset] = max(last[dataset], iteration * is_selected)
    return [
        (last[dataset] - iteration if is_newest_first else iteration) if is_selected else None
        for dataset, iteration, is_selected in rows
    ]


def rounds_of_keys(jobs: Mapping[str, Sequence[Any]], *, is_newest_first: bool) -> dict[str, int]:
    """Return the round of each selected job, by its key.

    Two data sets with one content share their jobs, which are then done in the earlier round.
    """
    rounds: dict[str, int] = {}
    for key, number in zip(
        jobs["job_key"], rounds_of_rows(jobs, is_newest_first=is_newest_first), strict=True
    ):
        if number is not None:
            rounds[key] = min(number, rounds.get(key, number))
    return rounds


def planned_budget(
    home: Home, study: Study, jobs: Mapping[str, Sequence[Any]], forecasts: Mapping[str, JobForecast]
) -> Budget | None:
    """Set up the study's budget for a new run, or raise InputError if it surely cannot pay for one split.

    `forecasts` has the jobs to compute, by key.
    """
    if study.budget is None:
        return None
    # Arrow takes long to import, and whoever reads a run's state needs only `Budget`.
    from bench._store.records import identities, read_index

    is_newest_first = study.resampling.kind == "time"
    rounds = rounds_of_keys(jobs, is_newest_first=is_newest_first)
    index = read_index(home, ["job_key", "run_id", "job_cpu_seconds"])
    measured = dict(zip(identities(index), index["job_cpu_seconds"].fill_null(0).to_pylist(), strict=True))
    counts = Counter(rounds_of_rows(jobs, is_newest_first=is_newest_first))
    size = max(rounds.values()) + 1
    sources = dict(zip(jobs["job_key"], jobs["computed_by"], strict=True))
    learners = dict(zip(jobs["job_key"], jobs["learner"], strict=True))
    # Seconds by round, and those of the first round by learner.
    stored = [0.0] * size
    to_compute = dict.fromkeys(range(size), 0.0)
    first_round: dict[str, float] = defaultdict(float)
    least_of_first_round = 0.0
    for key, number in rounds.items():
        if key in forecasts:
            seconds, sure_share = forecasts[key]
            to_compute[number] += seconds
        else:
            seconds, sure_share = measured.get((key, sources[key]), 0.0), 1.0
            stored[number] += seconds
        if number == 0 and sure_share:
            first_round[learners[key]] += seconds
            least_of_first_round += sure_share * seconds
    budget = Budget(
        seconds=study.budget,
        is_newest_first=is_newest_first,
        jobs=[counts[number] for number in range(size)],
        stored_seconds=stored,
        has_ensemble=any(
            learner.use == "ensemble" or "ensembled" in learner.forms for learner in study.learners
        ),
    )
    complete = min((rounds[key] for key in forecasts), default=size)
    budget.revise(to_compute, complete, is_measured=False)
    if not budget.reach and least_of_first_round > budget.for_jobs:
        raise InputError(
            f"budget: {budget} leaves {duration(budget.for_jobs)} for jobs, and a single split is forecast "
            f"to take {duration(sum(first_round.values()))}, mostly for {costliest(first_round)}. Raise the "
            f"budget, or leave out the costly learners or tune them less."
        )
    if not budget.reach or not all(each.sure_share for each in forecasts.values()):
        # One split is timed, and the rest go by that.
        budget.released = complete + 1
        budget.reach = max(budget.reach, budget.released)
    return budget


def costliest(seconds_by_learner: Mapping[str, float]) -> str:
    """List the learners that take four fifths of the time, each with its time."""
    named: list[str] = []
    left = total = sum(seconds_by_learner.values())
    for learner, seconds in sorted(seconds_by_learner.items(), key=lambda item: -item[1]):
        if left > 0.2 * total:
            named.append(f"{learner} ({duration(seconds)})")
        left -= seconds
    return listed(named)
