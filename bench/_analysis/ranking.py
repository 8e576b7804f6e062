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
from bench._stats.estimates import pooled
from bench._stats.multiple_comparison import MultipleComparison, beats_reference, compare_with_best
from bench._stats.split_losses import SplitLosses
from bench._store.result_rows import PairwiseResult, ScoreSummary
from bench._store.tables import PipelineName

# The pairs of more pipelines are too many to store, and too many for a diagram.
MAX_FOR_ALL_PAIRS = 100
_LEADERS_IN_PAIRS = 12


@dataclass(frozen=True)
class Ranking:
    """Pipelines from best to worst, with their tests.

    A pipeline's *position* is its index in that order, from 0, and every array over pipelines follows it.
    Losses and the rope are in the units of `metric`.
    """

    # These three have an entry for each data set.
    groups: list[SplitGroup]
    split_losses: list[SplitLosses]
    # The same with the baseline as one more method.
    with_baseline: list[SplitLosses]
    metric: Metric
    rope: float
    # From 1. Ties share one.
    ranks: Ints
    # The mean losses that the ranks within each data set go by, shape (data sets, pipelines).
    dataset_losses: Floats
    # None for a single pipeline, or if the results support no test.
    tests: MultipleComparison | None

    @classmethod
    def of(cls, groups: Sequence[SplitGroup], *, is_overall: bool) -> Ranking | None:
        """Rank those pipelines that have a successful job in some group. None if there is none.

        The groups have the same members. `is_overall` puts their losses on the scale for pooling.
        """
        grid = groups[0].grid
        has_success = np.any([group.succeeded.any(axis=1) for group in groups], axis=0)
        members = np.array(groups[0].members)[has_success]
        if not len(members):
            return None
        groups = [group.only(members.tolist()) for group in groups]

        with_baseline = []
        for group in groups:
            origin, unit = grid.scale(group.dataset) if is_overall else (0.0, 1.0)
            with_baseline.append(group.with_baseline.rescaled(origin, unit))
        split_losses = [dataset.only(range(len(members))) for dataset in with_baseline]
        # The study's rope is on the scale for pooling.
        rope = grid.stored.rope or 0.0
        if not is_overall:
            _, unit = grid.scale(groups[0].dataset)
            rope *= unit

        tests = compare_with_best(split_losses, rope)
        dataset_losses = np.array([_losses_for_ranking(dataset) for dataset in split_losses])
        sort_key = _sort_key(dataset_losses, tests)
        may_lead = _may_lead(groups, split_losses, sort_key, tests)
        sort_key[may_lead & (sort_key == sort_key[may_lead].min())] = 0
        order = np.argsort(sort_key, kind="stable").tolist()
        return cls(
            groups=[group.only(members[order].tolist()) for group in groups],
            split_losses=[dataset.only(order) for dataset in split_losses],
            with_baseline=[dataset.only([*order, -1]) for dataset in with_baseline],
            metric=grid.metric if is_overall else groups[0].metric,
            rope=rope,
            ranks=ranks.competition_ranks(sort_key[order]),
            dataset_losses=dataset_losses[:, order],
            tests=tests.reordered(order) if tests else None,
        )

    @property
    def grid(self) -> ResultGrid:
        return self.groups[0].grid

    @property
    def test_name(self) -> str | None:
        return self.tests.test if self.tests else None

    @property
    def is_ordered_by_score(self) -> bool:
        return _is_ordered_by_score(self.tests, len(self.groups))

    @cached_property
    def pipelines(self) -> list[PipelineName]:
        return self.groups[0].pipelines

    @cached_property
    def positions(self) -> dict[PipelineName, int]:
        return {pipeline: position for position, pipeline in enumerate(self.pipelines)}

    @cached_property
    def losses(self) -> Floats:
        """Each pipeline's mean loss, in which every data set weighs the same."""
        return np.asarray(np.mean([dataset.losses.mean(axis=1) for dataset in self.split_losses], axis=0))

    @property
    def baseline_loss(self) -> float:
        """The baseline's mean loss; NaN if it is unknown."""
        return float(np.mean([dataset.losses[-1].mean() for dataset in self.with_baseline]))

    @property
    def baseline_score(self) -> float:
        # Adding 0 turns -0.0 into 0.0.
        return self.metric.loss(self.baseline_loss) + 0.0

    @cached_property
    def beats_baseline(self) -> Bools | None:
        """Which pipelines are significantly better than the baseline, whatever the rope. None without a test.

        A pipeline with the baseline's very losses represents it, so that the two cannot get other verdicts.
        """
        if np.isnan(self.baseline_loss):
            return None
        is_baseline = np.ones(len(self.pipelines), dtype=bool)
        for dataset in self.with_baseline:
            is_baseline &= np.isclose(dataset.losses[:-1], dataset.losses[-1], rtol=1e-6, atol=0).all(axis=1)
        if self.tests and is_baseline.any():
            return np.asarray(self.tests.leads[:, is_baseline].any(axis=1))
        return beats_reference(self.with_baseline)

    def pairwise(self, a: PipelineName, b: PipelineName) -> PairwiseResult:
        """Return how a does against b. It is empty if one of them is not ranked here."""
        if a not in self.positions or b not in self.positions:
            return PairwiseResult()
        pair = self.positions[a], self.positions[b]
        result = PairwiseResult(gain=self._gains[pair])
        if self.tests:
            result.adjusted_p = self.tests.adjusted_p[pair]
            result.verdict = self.tests.verdict(*pair)
        return result

    def summaries(self, family: str) -> list[ScoreSummary]:
        """Return each pipeline's `score_summaries`, with its rank and its verdicts."""
        rows = score_summaries(self.groups, self.split_losses, self.metric, family)
        for position, row in enumerate(rows):
            row.rank = int(self.ranks[position])
            if self.beats_baseline is not None:
                row.beats_no_skill = bool(self.beats_baseline[position])
            if self.tests:
                better = np.flatnonzero(self.tests.beats[:, position])
                row.among_best = not len(better)
                row.beaten_by = str(self.pipelines[better[0]]) if len(better) else None
            elif len(rows) == 1:
                row.among_best = True
        return rows

    @cached_property
    def _gains(self) -> Floats:
        """By how much the row's mean loss is lower than the column's."""
        gains, _ = ranks.difference(self.losses, self.losses[:, None])
        return gains


def score_summaries(
    groups: Sequence[SplitGroup], split_losses: Sequence[SplitLosses], metric: Metric, family: str
) -> list[ScoreSummary]:
    """Return each pipeline's mean score over these data sets, and its counts of jobs without one.

    The confidence interval covers the sampling of the splits, and not that of the data sets.
    """
    scores, low, high = scores_with_intervals(metric, pooled([dataset.means() for dataset in split_losses]))
    errors = np.mean([group["error"].mean(axis=1) for group in groups], axis=0)
    failures = np.sum([group["failed"].sum(axis=1) for group in groups], axis=0).astype(int)
    imputed = np.sum([(~group.succeeded).sum(axis=1) for group in groups], axis=0)
    return [
        ScoreSummary(
            learner=learner,
            variant=variant,
            family=family,
            metric=metric.name,
            score=scores[index],
            score_low=low[index],
            score_high=high[index],
            error=errors[index],
            failures=failures[index],
            unscored=imputed[index] - failures[index],
        )
        for index, (learner, variant) in enumerate(groups[0].pipelines)
    ]


def unranked_summary(
    grid: ResultGrid, datasets: list[int], pipeline: int, metric: Metric, family: str
) -> ScoreSummary:
    """Return the summary of a pipeline that has no score of its own on these data sets."""
    failed = grid["failed"][datasets, pipeline]
    return ScoreSummary(
        **grid.pipelines[pipeline]._asdict(),
        family=family,
        metric=metric.name,
        error=float(nanmean(nanmean(grid["error"][datasets, pipeline]))),
        failures=(failed == 1).sum(),
        unscored=((failed == 0) & ~grid.succeeded[datasets, pipeline]).sum(),
        among_best=False,
    )


def pairs_to_store(
    pipelines: Sequence[PipelineName], control: PipelineName | None
) -> list[tuple[int, int, int]]:
    """Return each pair's index in `np.triu_indices` order, with the positions of its two pipelines.

    Of many pipelines, these are only the pairs among the leaders, with the first, with the control, or of a
    basic learner and its variant.
    """
    first, second = np.triu_indices(len(pipelines), 1)
    pairs = np.arange(len(first))
    if len(pipelines) > MAX_FOR_ALL_PAIRS:
        is_reference = np.array([pipeline in (pipelines[0], control) for pipeline in pipelines])
        is_basic = np.array([pipeline.variant == "none" for pipeline in pipelines])
        learners = np.unique([pipeline.learner for pipeline in pipelines], return_inverse=True)[1]
        is_effect = (learners[first] == learners[second]) & (is_basic[first] | is_basic[second])
        pairs = pairs[is_reference[first] | is_reference[second] | is_effect | (second < _LEADERS_IN_PAIRS)]
    return list(zip(pairs.tolist(), first[pairs].tolist(), second[pairs].tolist(), strict=True))


def _is_ordered_by_score(tests: MultipleComparison | None, datasets: int) -> bool:
    """Return whether the order is that of mean scores and not of mean ranks. It follows the test."""
    return datasets == 1 or (tests is not None and tests.test != "wilcoxon")


def _losses_for_ranking(dataset: SplitLosses) -> Floats:
    """Return the mean losses, with a pipeline that never succeeded moved behind all that did.

    Its losses are all the baseline's, which may be better than theirs.
    """
    means = dataset.losses.mean(axis=1)
    has_success = ~np.all(dataset.imputed, axis=1)
    if not has_success.any():
        return np.asarray(means)
    worst = means[has_success].max()
    just_behind = worst + 1e-9 * (1 + abs(worst))
    return np.asarray(np.where(has_success, means, np.maximum(means, just_behind)))


def _sort_key(dataset_losses: Floats, tests: MultipleComparison | None) -> Floats:
    """Return a number of at least 1 for each pipeline, the lowest for the best."""
    rank_of_mean = ranks.rank_rows(dataset_losses.mean(axis=0))
    if _is_ordered_by_score(tests, len(dataset_losses)):
        return rank_of_mean
    # Mean ranks over n data sets differ by at least 1 / (2n), so the mean loss only breaks their ties.
    mean_ranks: Floats = ranks.rank_rows(dataset_losses).mean(axis=0)
    return mean_ranks + rank_of_mean / (4 * dataset_losses.size)


def _may_lead(
    groups: Sequence[SplitGroup],
    split_losses: Sequence[SplitLosses],
    sort_key: Floats,
    tests: MultipleComparison | None,
) -> Bools:
    """Return which pipelines may rank first: none that is ruled out, or that leads by its imputed losses."""
    may_lead = np.ones(len(sort_key), dtype=bool)
    # Signed ranks can, in theory, have every pipeline beaten by some other.
    if tests and tests.among_best.any():
        may_lead = tests.among_best.copy()
    always_succeeded = np.all([group.succeeded.all(axis=1) for group in groups], axis=0)
    if not (may_lead & always_succeeded).any():
        return may_lead
    # One with imputed losses must be ahead of the best without any, on more data sets than it is behind.
    rival = int(np.argmin(np.where(may_lead & always_succeeded, sort_key, np.inf)))
    for pipeline in np.flatnonzero(may_lead & ~always_succeeded & (sort_key <= sort_key[rival])).tolist():
        signs = [np.sign(dataset.differences(pipeline)[rival].mean()) for dataset in split_losses]
        may_lead[pipeline] = sum(signs) < 0
    return may_lead
