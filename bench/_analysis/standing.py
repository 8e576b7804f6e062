"""The order of some pipelines and the verdict on each pair, on one data set or on several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench._analysis.grid import SplitGroup
from bench._analysis.names import PipelineName, Row
from bench._arrays import Array, Bools, Floats, Ints
from bench._stats import ranks
from bench._stats.contest import Contest, judge
from bench._stats.estimates import pooled

# The pairs of more pipelines are too many to store, and too many for a diagram.
MOST_FOR_ALL_PAIRS = 100
_LEADERS_IN_PAIRS = 12


@dataclass(frozen=True)
class Standing:
    """Everything is in the order of the places."""

    block: list[SplitGroup]
    places: Ints
    # Shape (data sets, pipelines).
    mean_losses: Floats
    test: str | None
    contest: Contest | None

    @classmethod
    def of(cls, block: Sequence[SplitGroup], control: PipelineName | None) -> Standing:
        """The groups have the same pipelines, each with a successful job somewhere."""
        pipelines = block[0].pipelines
        control_place = pipelines.index(control) if control in pipelines else None
        test, contest = judge([group.splits for group in block], control_place)
        mean_losses = np.array([_mean_losses(group) for group in block])
        # Mean ranks differ by at least 1 / (2n), so the second term only breaks their ties.
        merit = ranks.rank_rows(mean_losses).mean(axis=0)
        merit += ranks.rank_rows(mean_losses.mean(axis=0)) / (4 * mean_losses.size)
        may_lead = _may_lead(block, merit, contest)
        merit[may_lead & (merit == merit[may_lead].min())] = 0
        order = np.argsort(merit, kind="stable")
        if contest:
            new_place = None if control_place is None else order.tolist().index(control_place)
            contest = Contest(contest.p[np.ix_(order, order)], new_place)
        members = [block[0].members[place] for place in order]
        ordered = [group.only(members) for group in block]
        return cls(ordered, ranks.race_places(merit[order]), mean_losses[:, order], test, contest)

    @cached_property
    def pipelines(self) -> list[PipelineName]:
        return self.block[0].pipelines

    @cached_property
    def place_of(self) -> dict[PipelineName, int]:
        return {pipeline: place for place, pipeline in enumerate(self.pipelines)}

    @cached_property
    def losses(self) -> Floats:
        return np.asarray(np.mean([group.splits.losses.mean(axis=1) for group in self.block], axis=0))

    def verdict(self, a: PipelineName, b: PipelineName) -> Row:
        """The columns that say how a does against b. Empty if one of them is not ranked here."""
        if a not in self.place_of or b not in self.place_of:
            return {}
        first, second = self.place_of[a], self.place_of[b]
        columns: Row = {"gain": float(self._gains[first, second])}
        if self.contest:
            columns["adjusted_p"] = float(self.contest.adjusted_p[first, second])
            columns["verdict"] = self.contest.verdict(first, second)
        return columns

    def columns(self) -> dict[str, Array]:
        """Each pipeline's place, and whether and by whom it is ruled out."""
        columns: dict[str, Array] = {"rank": self.places}
        if self.contest:
            rivals = map(self.contest.first_rival, range(len(self.pipelines)))
            columns["among_best"] = self.contest.among_best
            columns["beaten_by"] = np.array(
                [None if rival is None else str(self.pipelines[rival]) for rival in rivals], dtype=object
            )
        elif len(self.pipelines) == 1:
            columns["among_best"] = np.array([True])
        return columns

    @cached_property
    def _gains(self) -> Floats:
        return ranks.difference(self.losses, self.losses[:, None])[0]


def score_columns(block: Sequence[SplitGroup]) -> dict[str, Array]:
    """The mean score and the mean error with their intervals, and the jobs that have no score of their own.

    The data sets are taken as given: an interval covers the luck of the splits, not that of their choice.
    """
    grid = block[0].grid
    loss, error = pooled([group.splits.means() for group in block]), pooled([g.errors.means() for g in block])
    score_low, score_high = np.clip(
        np.sort(grid.sign * np.array(loss.interval()), axis=0), *grid.metric.bounds
    )
    error_low, error_high = np.clip(error.interval(), 0, 1)
    failures = np.sum([group["failed"].sum(axis=1) for group in block], axis=0).astype(int)
    stand_ins = np.sum([(~group.of(grid.earned)).sum(axis=1) for group in block], axis=0)
    return {
        "metric": np.full(len(failures), grid.metric.name),
        # Adding 0 turns -0.0 into 0.0.
        "score": grid.sign * loss.mean + 0.0,
        "score_low": score_low,
        "score_high": score_high,
        "error": error.mean,
        "error_low": error_low,
        "error_high": error_high,
        "failures": failures,
        "unscored": stand_ins - failures,
    }


def stored_pairs(
    pipelines: Sequence[PipelineName], control: PipelineName | None
) -> list[tuple[int, int, int]]:
    """Each pair's number in `np.triu_indices` order, and its two places.

    Of many pipelines, these are the pairs among the leaders, with the first, with the control, or of a
    learner and its variant.
    """
    first, second = np.triu_indices(len(pipelines), 1)
    numbers = np.arange(len(first))
    if len(pipelines) > MOST_FOR_ALL_PAIRS:
        is_key = np.array([pipeline in (pipelines[0], control) for pipeline in pipelines])
        is_basic = np.array([pipeline.variant == "none" for pipeline in pipelines])
        learners = np.unique([pipeline.learner for pipeline in pipelines], return_inverse=True)[1]
        is_effect = (learners[first] == learners[second]) & (is_basic[first] | is_basic[second])
        numbers = numbers[is_key[first] | is_key[second] | is_effect | (second < _LEADERS_IN_PAIRS)]
    return list(zip(numbers.tolist(), first[numbers].tolist(), second[numbers].tolist(), strict=True))


def _mean_losses(group: SplitGroup) -> Floats:
    """A pipeline without a successful job comes after all that have one, however well guessing does."""
    means, has_success = group.splits.losses.mean(axis=1), group.of(group.grid.earned).any(axis=1)
    if not has_success.any():
        return np.asarray(means)
    worst = means[has_success].max()
    return np.asarray(np.where(has_success, means, np.maximum(means, worst + 1e-9 * (1 + abs(worst)))))


def _may_lead(block: Sequence[SplitGroup], merit: Floats, contest: Contest | None) -> Bools:
    """First place goes to none that is ruled out, or that owes its lead to failed jobs."""
    may_lead = np.ones(len(merit), dtype=bool)
    # Signed ranks can, in theory, have every pipeline beaten by some other.
    if contest and contest.among_best.any():
        may_lead = contest.among_best
    is_sound = np.all([group.of(group.grid.earned).all(axis=1) for group in block], axis=0)
    if not (may_lead & is_sound).any():
        return may_lead
    rival = int(np.argmin(np.where(may_lead & is_sound, merit, np.inf)))
    for place in np.flatnonzero(may_lead & ~is_sound & (merit <= merit[rival])).tolist():
        may_lead[place] = sum(np.sign(group.splits.gaps(place)[rival].mean()) for group in block) < 0
    return may_lead
