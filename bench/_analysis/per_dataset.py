"""The scores and verdicts within each data set, its baseline, and the papers' tests of all pairs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bench._analysis.grid import ResultGrid, SplitGroup
from bench._analysis.jackknife import is_proportion
from bench._analysis.ranking import Ranking, pairs_to_store, score_summaries, unranked_summary
from bench._stats import ranks
from bench._stats.all_pairs import SplitTests, split_tests, unbeaten
from bench._store.result_rows import Baseline, DatasetScore, DatasetTest, FriedmanResult, PairwiseResult
from bench._store.row_parts import Verdict
from bench._store.scores import class_rows

_VERDICTS: dict[int, Verdict] = {1: "better", 0: "tie", -1: "worse"}
# Classes are imbalanced if one has half of the rows or more, and this many times as many as the rarest.
_IMBALANCE_RATIO = 3


def dataset_rankings(grid: ResultGrid) -> dict[str, Ranking]:
    """Rank the pipelines within each data set on which some job succeeded."""
    rankings = {}
    for dataset, name in enumerate(grid.datasets):
        with_success = np.flatnonzero(grid.succeeded[dataset].any(axis=1)).tolist()
        group = grid.group(dataset, with_success)
        ranking = Ranking.of([group], is_overall=False) if group else None
        if ranking:
            rankings[name] = ranking
    return rankings


def dataset_scores_and_tests(
    grid: ResultGrid, rankings: dict[str, Ranking]
) -> tuple[list[DatasetScore], list[DatasetTest]]:
    """Return the scores and the pairs within each data set, once for each family of pipelines."""
    scores: list[DatasetScore] = []
    pairs: list[DatasetTest] = []
    for family, group in _family_groups(grid, rankings):
        ranking = rankings.get(group.name)
        friedman = FriedmanResult(dataset=group.name, iterations=len(group.iterations))
        tests = None
        if len(group.members) > 1 and len(group.iterations) > 1:
            tests = split_tests(group.split_losses)
            friedman.friedman_statistic, friedman.friedman_p = tests.friedman
        scores += _scores(group, family, friedman, tests, ranking)
        pairs += _pairs(group, family, friedman, tests, ranking)
    scores += _unranked_scores(grid, rankings)
    return scores, pairs


def baseline(ranking: Ranking) -> Baseline:
    """Describe one data set's metric, its class shares, and how its pipelines do against the baseline."""
    [group] = ranking.groups
    stored = ranking.grid.stored
    metric = ranking.metric
    dataset = stored.datasets[group.name]
    counts = class_rows(stored.home, stored.run_id, dataset)
    shares = dataset.weight_shares or [count / sum(counts.values()) for count in counts.values()]
    is_imbalanced = bool(shares) and max(shares) >= max(0.5, _IMBALANCE_RATIO * min(shares))
    leader_minus_baseline = group.with_baseline.differences(0)[-1]
    _, unit = ranking.grid.scale(group.dataset)
    return Baseline(
        dataset=group.name,
        metric=metric.name,
        metric_label=metric.label,
        higher_is_better=metric.higher_is_better,
        unit=unit,
        no_skill=ranking.baseline_score,
        beaten=None if ranking.beats_baseline is None else bool(ranking.beats_baseline.any()),
        verdict_by=ranking.test_name,
        splits_won=int((leader_minus_baseline < 0).sum()),
        positive=None if metric.positive == "ignored" else dataset.positive,
        class_labels=list(counts),
        class_shares=shares,
        hides_rare_class=is_imbalanced and is_proportion(metric),
    )


def _family_groups(grid: ResultGrid, rankings: dict[str, Ranking]) -> Iterator[tuple[str, SplitGroup]]:
    """Yield, for each data set, all its pipelines, its basic learners, and each learner's variants."""
    variants_by_learner: dict[str, list[int]] = {}
    for index, pipeline in enumerate(grid.pipelines):
        variants_by_learner.setdefault(pipeline.learner, []).append(index)
    basic = grid.basic_pipelines
    for dataset, name in enumerate(grid.datasets):
        if name in rankings:
            yield "all", rankings[name].groups[0]
        if group := grid.group(dataset, basic):
            yield "basic", group
        for variants in variants_by_learner.values():
            group = grid.group(dataset, variants)
            if group and len(group.members) > 1:
                yield "variants", group


def _scores(
    group: SplitGroup,
    family: str,
    friedman: FriedmanResult,
    tests: SplitTests | None,
    ranking: Ranking | None,
) -> list[DatasetScore]:
    """Return each member's score, with its distribution over the splits.

    The family `all` takes its ranks and `among_best` from the ranking, and the others from the papers' tests.
    """
    losses = group.split_losses.losses
    if ranking and family == "all":
        summaries = ranking.summaries(family)
    else:
        summaries = score_summaries([group], [group.split_losses], group.metric, family)
    rows = [DatasetScore(**vars(friedman), **vars(summary)) for summary in summaries]

    ranks_of_means = ranks.competition_ranks(ranks.rank_rows(losses.mean(axis=1)))
    mean_ranks = ranks.rank_rows(losses.T).mean(axis=0)
    quartiles = np.quantile(group.metric.loss(1.0) * losses, np.linspace(0, 1, 5), axis=1).T
    for index, row in enumerate(rows):
        row.rank = row.rank or ranks_of_means[index]
        row.mean_rank = mean_ranks[index]
        row.score_sd = losses[index].std(ddof=1) if len(group.iterations) > 1 else None
        row.score_min, row.score_q1, row.score_median, row.score_q3, row.score_max = quartiles[index]

    if tests:
        has_success = group.succeeded.any(axis=1)
        unbeaten_by_holm = unbeaten(tests.holm_verdict, len(rows)) & has_success
        unbeaten_by_paper = unbeaten(tests.paper_verdict, len(rows)) & has_success
        for index, row in enumerate(rows):
            row.paper_among_best = bool(unbeaten_by_paper[index])
            if family != "all":
                row.among_best = bool(unbeaten_by_holm[index])
    return rows


def _unranked_scores(grid: ResultGrid, rankings: dict[str, Ranking]) -> Iterator[DatasetScore]:
    """Yield a row for each pipeline that has results on a data set and is not ranked there."""
    for dataset, name in enumerate(grid.datasets):
        if name in rankings:
            ranked = rankings[name].groups[0].members
        else:
            # Without a ranking, only those that never succeeded can be said to be out.
            ranked = np.flatnonzero(grid.succeeded[dataset].any(axis=1)).tolist()
        for pipeline in np.flatnonzero(grid.has_result[dataset].any(axis=1)).tolist():
            if pipeline not in ranked:
                summary = unranked_summary(grid, [dataset], pipeline, grid.metrics[dataset], "all")
                yield DatasetScore(dataset=name, **vars(summary))


def _pairs(
    group: SplitGroup,
    family: str,
    friedman: FriedmanResult,
    tests: SplitTests | None,
    ranking: Ranking | None,
) -> Iterator[DatasetTest]:
    """Yield the group's pairs, with the ranking's verdict and with those of the papers' tests."""
    pipelines = group.pipelines
    for pair, first, second in pairs_to_store(pipelines, group.grid.stored.control):
        a, b = pipelines[first], pipelines[second]
        row = DatasetTest(
            **vars(friedman),
            **vars(ranking.pairwise(a, b) if ranking else PairwiseResult()),
            family=family,
            learner_a=a.learner,
            variant_a=a.variant,
            learner_b=b.learner,
            variant_b=b.variant,
        )
        if tests:
            row.rank_sum_gap = tests.rank_sum_difference[pair]
            row.paper_p = tests.paper_p[pair]
            row.paper_verdict = _VERDICTS[tests.paper_verdict[pair]]
            row.corrected_p = tests.corrected_p[pair]
            row.corrected_holm_p = tests.corrected_holm_p[pair]
            row.holm_verdict = _VERDICTS[tests.holm_verdict[pair]]
        yield row
