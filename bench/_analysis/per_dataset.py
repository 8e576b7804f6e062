"""The verdicts within each data set, its baseline of guessing, and the papers' tests of all pairs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bench._analysis.grid import ResultGrid, SplitGroup
from bench._analysis.jackknife import is_proportion
from bench._analysis.ranking import Ranking, scored, stored_pairs, unranked
from bench._stats import ranks
from bench._stats.all_pairs import SplitTests, split_tests, unbeaten
from bench._store.result_rows import (
    Baseline,
    DatasetScore,
    DatasetTest,
    FriedmanResult,
    PairwiseResult,
    Verdict,
)
from bench._store.scores import class_rows

_VERDICTS: dict[int, Verdict] = {1: "better", 0: "tie", -1: "worse"}
# One class has half of the rows or more, and this many times as many as the rarest.
_IMBALANCE = 3


def dataset_standings(grid: ResultGrid) -> dict[str, Ranking]:
    """For each data set on which a job succeeded."""
    groups = (
        grid.group(dataset, np.flatnonzero(succeeded.any(axis=1)).tolist())
        for dataset, succeeded in enumerate(grid.succeeded)
    )
    standings = (Ranking.of([group], is_overall=False) for group in groups if group)
    return {standing.block[0].name: standing for standing in standings if standing}


def per_dataset(
    grid: ResultGrid, standings: dict[str, Ranking]
) -> tuple[list[DatasetScore], list[DatasetTest]]:
    scores: list[DatasetScore] = []
    pairs: list[DatasetTest] = []
    for family, group in _groups(grid, standings):
        shared, tests = FriedmanResult(dataset=group.name, iterations=len(group.iterations)), None
        if len(group.members) > 1 and len(group.iterations) > 1:
            tests = split_tests(group.split_losses)
            shared.friedman_statistic, shared.friedman_p = tests.friedman.statistic, tests.friedman.p
        scores += _scores(group, family, shared, tests, standings.get(group.name))
        pairs += _pairs(group, family, shared, tests, standings.get(group.name))
    for dataset, name in enumerate(grid.datasets):
        # Without a standing, only those that never succeeded can be said to be out.
        ranked = (
            standings[name].block[0].members
            if name in standings
            else grid.succeeded[dataset].any(axis=1).nonzero()
        )
        scores += [
            DatasetScore(
                dataset=name, **vars(unranked(grid, [dataset], member, grid.metrics[dataset], "all"))
            )
            for member in np.setdiff1d(grid.has_result[dataset].any(axis=1).nonzero(), ranked).astype(int)
        ]
    return scores, pairs


def baseline(standing: Ranking) -> Baseline:
    [group], grid, metric = standing.block, standing.grid, standing.metric
    dataset = grid.stored.datasets[group.name]
    counts = class_rows(grid.stored.home, grid.stored.run_id, dataset)
    shares = dataset.weight_shares or [count / sum(counts.values()) for count in counts.values()]
    is_imbalanced = bool(shares) and max(shares) >= max(0.5, _IMBALANCE * min(shares))
    return Baseline(
        dataset=group.name,
        metric=metric.name,
        metric_label=metric.label,
        higher_is_better=metric.higher_is_better,
        unit=grid.scale(group.dataset)[1],
        no_skill=metric.loss(standing.guessing) + 0.0,
        beaten=None if standing.skill is None else bool(standing.skill.any()),
        verdict_by=standing.test,
        splits_won=int((group.split_losses.with_reference(group.baseline_losses).gaps(0)[-1] < 0).sum()),
        positive=None if metric.positive == "ignored" else dataset.positive,
        class_labels=list(counts),
        class_shares=shares,
        hides_rare_class=is_imbalanced and is_proportion(metric),
    )


def _groups(grid: ResultGrid, standings: dict[str, Ranking]) -> Iterator[tuple[str, SplitGroup]]:
    variants: dict[str, list[int]] = {}
    for place, pipeline in enumerate(grid.pipelines):
        variants.setdefault(pipeline.learner, []).append(place)
    families = [("basic", grid.basic_pipelines), *(("variants", members) for members in variants.values())]
    for dataset, name in enumerate(grid.datasets):
        if name in standings:
            yield "all", standings[name].block[0]
        for family, members in families:
            group = grid.group(dataset, members)
            if group and (family != "variants" or len(group.members) > 1):
                yield family, group


def _scores(
    group: SplitGroup, family: str, shared: FriedmanResult, tests: SplitTests | None, standing: Ranking | None
) -> list[DatasetScore]:
    losses, k = group.split_losses.losses, len(group.members)
    is_main = standing is not None and family == "all"
    means = (
        standing.scored(family)
        if standing and is_main
        else scored([group], [group.split_losses], group.metric, family)
    )
    rows = [DatasetScore(**vars(shared), **vars(each)) for each in means]
    places, mean_ranks = (
        ranks.race_places(ranks.rank_rows(losses.mean(axis=1))),
        ranks.rank_rows(losses.T).mean(axis=0),
    )
    quartiles = np.quantile(group.metric.loss(1.0) * losses, np.linspace(0, 1, 5), axis=1).T
    for row, place, mean_rank, own, parts in zip(rows, places, mean_ranks, losses, quartiles, strict=True):
        row.rank, row.mean_rank = row.rank or place, mean_rank
        row.score_sd = own.std(ddof=1) if len(own) > 1 else None
        row.score_min, row.score_q1, row.score_median, row.score_q3, row.score_max = parts
    if tests:
        by_holm, by_paper = (
            unbeaten(each, k) & group.succeeded.any(axis=1)
            for each in (tests.holm_verdict, tests.paper_verdict)
        )
        for place, row in enumerate(rows):
            row.among_best = row.among_best if is_main else bool(by_holm[place])
            row.paper_among_best = bool(by_paper[place])
    return rows


def _pairs(
    group: SplitGroup, family: str, shared: FriedmanResult, tests: SplitTests | None, standing: Ranking | None
) -> Iterator[DatasetTest]:
    pipelines = group.pipelines
    for pair, first, second in stored_pairs(pipelines, group.grid.stored.control):
        a, b = pipelines[first], pipelines[second]
        row = DatasetTest(
            **vars(shared),
            **vars(standing.analysed_run(a, b) if standing else PairwiseResult()),
            family=family,
            learner_a=a.learner,
            variant_a=a.variant,
            learner_b=b.learner,
            variant_b=b.variant,
        )
        if tests:
            row.rank_sum_gap = tests.rank_sum_gap[pair]
            row.paper_p, row.paper_verdict = tests.paper_p[pair], _VERDICTS[tests.paper_verdict[pair]]
            row.corrected_p, row.corrected_holm_p = tests.corrected_p[pair], tests.corrected_holm_p[pair]
            row.holm_verdict = _VERDICTS[tests.holm_verdict[pair]]
        yield row
