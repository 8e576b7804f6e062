"""The order of some pipelines and the verdict on each pair, on one data set or on several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench._analysis.grid import ResultGrid, SplitGroup, nanmean
from bench._analysis.jackknife import scores_with_intervals
from bench._arrays import Bools, Floats, Ints
from bench._methods.metrics.base import Metric
from bench._stats import ranks
from bench._stats.estimates import SplitLosses, pooled
from bench._stats.multiple_comparison import MultipleComparison, beats_reference, judge
from bench._store.result_rows import PairwiseResult, ScoreSummary
from bench._store.tables import PipelineName

# The pairs of more pipelines are too many to store, and too many for a diagram.
MAX_FOR_ALL_PAIRS = 100
_LEADERS_IN_PAIRS = 12


@dataclass(frozen=True)
class Ranking:
    """Everything is in the order of the places. Losses and the rope are in the units of `metric`."""

    block: list[SplitGroup]
    metric: Metric
    splits: list[SplitLosses]
    no_skill: list[Floats]
    rope: float
    places: Ints
    # Shape (data sets, pipelines).
    mean_losses: Floats
    contest: MultipleComparison | None

    @classmethod
    def of(cls, block: Sequence[SplitGroup], *, is_overall: bool) -> Ranking | None:
        """Of those pipelines of the groups that have a successful job in one."""
        grid = block[0].grid
        ranked = np.array(block[0].members)[np.any([group.succeeded.any(axis=1) for group in block], axis=0)]
        if not len(ranked):
            return None
        block = [group.only(ranked.tolist()) for group in block]
        scales = [grid.scale(group.dataset) if is_overall else (0.0, 1.0) for group in block]
        splits = [group.split_losses.rescaled(*scale) for group, scale in zip(block, scales, strict=True)]
        rope = (grid.stored.rope or 0.0) * (1.0 if is_overall else grid.scale(block[0].dataset)[1])
        contest = judge(splits, rope)
        mean_losses = np.array([_mean_losses(each) for each in splits])
        merit = ranks.rank_rows(mean_losses.mean(axis=0))
        if not is_by_score(contest, len(block)):
            # Mean ranks differ by at least 1 / (2n), so the mean loss only breaks their ties.
            merit = ranks.rank_rows(mean_losses).mean(axis=0) + merit / (4 * mean_losses.size)
        may_lead = _may_lead(block, splits, merit, contest)
        merit[may_lead & (merit == merit[may_lead].min())] = 0
        order = np.argsort(merit, kind="stable").tolist()
        return cls(
            [group.only(ranked[order].tolist()) for group in block],
            grid.metric if is_overall else block[0].metric,
            [each.only(order) for each in splits],
            [
                (group.baseline_losses - origin) / unit
                for group, (origin, unit) in zip(block, scales, strict=True)
            ],
            rope,
            ranks.race_places(merit[order]),
            mean_losses[:, order],
            contest and contest.in_order(order),
        )

    @property
    def grid(self) -> ResultGrid:
        return self.block[0].grid

    @property
    def test(self) -> str | None:
        return self.contest.test if self.contest else None

    @cached_property
    def pipelines(self) -> list[PipelineName]:
        return self.block[0].pipelines

    @cached_property
    def place_of(self) -> dict[PipelineName, int]:
        return {pipeline: place for place, pipeline in enumerate(self.pipelines)}

    @cached_property
    def losses(self) -> Floats:
        return np.asarray(np.mean([each.losses.mean(axis=1) for each in self.splits], axis=0))

    @property
    def guessing(self) -> float:
        """The mean loss of guessing; NaN if it is unknown."""
        return float(np.mean([each.mean() for each in self.no_skill]))

    @cached_property
    def skill(self) -> Bools | None:
        """Who beats guessing. A pipeline that only guesses stands for it, so that both get one verdict."""
        if np.isnan(self.guessing):
            return None
        pairs = list(zip(self.splits, self.no_skill, strict=True))
        guesses = np.all([np.isclose(each.losses, own, 1e-6, 0).all(axis=1) for each, own in pairs], axis=0)
        if self.contest and guesses.any():
            return np.asarray(self.contest.beats[:, guesses].any(axis=1))
        return beats_reference([each.with_reference(own) for each, own in pairs], self.rope)

    def analysed_run(self, a: PipelineName, b: PipelineName) -> PairwiseResult:
        """How a does against b. Empty if one of them is not ranked here."""
        if a not in self.place_of or b not in self.place_of:
            return PairwiseResult()
        pair = self.place_of[a], self.place_of[b]
        if not self.contest:
            return PairwiseResult(gain=self._gains[pair])
        return PairwiseResult(
            gain=self._gains[pair],
            adjusted_p=self.contest.adjusted_p[pair],
            verdict=self.contest.verdict(*pair),
        )

    def scored(self, family: str) -> list[ScoreSummary]:
        rows = scored(self.block, self.splits, self.metric, family)
        for place, row in enumerate(rows):
            row.rank = int(self.places[place])
            row.beats_no_skill = None if self.skill is None else bool(self.skill[place])
            if self.contest:
                rivals = np.flatnonzero(self.contest.beats[:, place])
                row.among_best = not len(rivals)
                row.beaten_by = str(self.pipelines[rivals[0]]) if len(rivals) else None
            elif len(rows) == 1:
                row.among_best = True
        return rows

    @cached_property
    def _gains(self) -> Floats:
        return ranks.difference(self.losses, self.losses[:, None])[0]


def is_by_score(contest: MultipleComparison | None, datasets: int) -> bool:
    """Pipelines are ordered by what their test goes by: the mean score, or else ranks."""
    return datasets == 1 or (contest is not None and contest.test != "wilcoxon")


def scored(
    block: Sequence[SplitGroup], splits: Sequence[SplitLosses], metric: Metric, family: str
) -> list[ScoreSummary]:
    """An interval covers the luck of the splits, and not that of the choice of data sets."""
    scores, low, high = scores_with_intervals(metric, pooled([each.means() for each in splits]))
    errors = np.mean([group["error"].mean(axis=1) for group in block], axis=0)
    failures = np.sum([group["failed"].sum(axis=1) for group in block], axis=0).astype(int)
    stand_ins = np.sum([(~group.succeeded).sum(axis=1) for group in block], axis=0)
    return [
        ScoreSummary(
            learner=learner,
            variant=variant,
            family=family,
            metric=metric.name,
            score=scores[place],
            score_low=low[place],
            score_high=high[place],
            error=errors[place],
            failures=failures[place],
            unscored=stand_ins[place] - failures[place],
        )
        for place, (learner, variant) in enumerate(block[0].pipelines)
    ]


def unranked(grid: ResultGrid, datasets: list[int], member: int, metric: Metric, family: str) -> ScoreSummary:
    """A pipeline that has no score of its own to be ranked by."""
    failed = grid["failed"][datasets, member]
    return ScoreSummary(
        **grid.pipelines[member]._asdict(),
        family=family,
        metric=metric.name,
        error=float(nanmean(nanmean(grid["error"][datasets, member]))),
        failures=(failed == 1).sum(),
        unscored=((failed == 0) & ~grid.succeeded[datasets, member]).sum(),
        among_best=False,
    )


def stored_pairs(
    pipelines: Sequence[PipelineName], control: PipelineName | None
) -> list[tuple[int, int, int]]:
    """Each pair's number in `np.triu_indices` order, and its two places.

    Of many pipelines, these are the pairs among the leaders, with the first, with the control, or of a
    learner and its variant.
    """
    first, second = np.triu_indices(len(pipelines), 1)
    numbers = np.arange(len(first))
    if len(pipelines) > MAX_FOR_ALL_PAIRS:
        is_key = np.array([pipeline in (pipelines[0], control) for pipeline in pipelines])
        is_basic = np.array([pipeline.variant == "none" for pipeline in pipelines])
        learners = np.unique([pipeline.learner for pipeline in pipelines], return_inverse=True)[1]
        is_effect = (learners[first] == learners[second]) & (is_basic[first] | is_basic[second])
        numbers = numbers[is_key[first] | is_key[second] | is_effect | (second < _LEADERS_IN_PAIRS)]
    return list(zip(numbers.tolist(), first[numbers].tolist(), second[numbers].tolist(), strict=True))


def _mean_losses(splits: SplitLosses) -> Floats:
    """A pipeline without a successful job comes after all that have one, however well guessing does."""
    means, has_success = splits.losses.mean(axis=1), ~np.all(splits.stand_ins, axis=1)
    if not has_success.any():
        return np.asarray(means)
    worst = means[has_success].max()
    return np.asarray(np.where(has_success, means, np.maximum(means, worst + 1e-9 * (1 + abs(worst)))))


def _may_lead(
    block: Sequence[SplitGroup],
    splits: Sequence[SplitLosses],
    merit: Floats,
    contest: MultipleComparison | None,
) -> Bools:
    """First place goes to none that is ruled out, or that owes its lead to failed jobs."""
    may_lead = np.ones(len(merit), dtype=bool)
    # Signed ranks can, in theory, have every pipeline beaten by some other.
    if contest and contest.among_best.any():
        may_lead = contest.among_best.copy()
    is_sound = np.all([group.succeeded.all(axis=1) for group in block], axis=0)
    if not (may_lead & is_sound).any():
        return may_lead
    rival = int(np.argmin(np.where(may_lead & is_sound, merit, np.inf)))
    for place in np.flatnonzero(may_lead & ~is_sound & (merit <= merit[rival])).tolist():
        may_lead[place] = sum(np.sign(each.gaps(place)[rival].mean()) for each in splits) < 0
    return may_lead
