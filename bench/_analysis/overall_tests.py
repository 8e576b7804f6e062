"""The tests across data sets: what a ranking covers, its pairs, and its critical-difference diagram."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bench._analysis.leaderboard import family_pipelines
from bench._analysis.ranking import MAX_FOR_ALL_PAIRS, Ranking, pairs_to_store
from bench._arrays import Ints
from bench._stats import ranks
from bench._stats.all_pairs import BlockTests, block_tests, cliques, square_form
from bench._stats.multiple_comparison import blocks_to_generalise
from bench._store.result_rows import Comparison, DiagramBar, OverallTest
from bench._store.schema import Row


def overall_tests(
    family: str, ranking: Ranking, overall: Ranking, by_dataset: dict[str, Ranking]
) -> Iterator[Row]:
    """Yield the comparison of one family, with its pairs and its diagram's bars.

    `ranking` is the family's. A pair's verdict is that of `overall`, the ranking of all pipelines.
    """
    datasets, k = ranking.dataset_losses.shape
    comparison = _describe_block(ranking, family)
    tests = None
    if datasets > 1 and k > 1:
        tests = block_tests(ranking.dataset_losses)
        comparison.friedman_statistic, comparison.friedman_p = tests.friedman
        comparison.iman_davenport_statistic, comparison.iman_davenport_p = tests.iman_davenport
        comparison.critical_difference = tests.critical_difference
        comparison.wilcoxon_floor = tests.wilcoxon_floor
        comparison.datasets_needed = tests.blocks_needed
    if tests and k <= MAX_FOR_ALL_PAIRS:
        comparison.bars_by = "wilcoxon" if tests.wilcoxon_can_decide else "nemenyi"
        for number, clique in enumerate(cliques(square_form(tests.differs, k))):
            for position in clique:
                yield DiagramBar(family=family, bar=number, **ranking.pipelines[position]._asdict())
    yield comparison
    yield from _pairs(family, ranking, tests, overall, by_dataset)


def _describe_block(ranking: Ranking, family: str) -> Comparison:
    """Say which data sets, pipelines and splits the ranking rests on, and which results it leaves out."""
    grid = ranking.grid
    candidates = family_pipelines(grid, family)
    datasets = [group.dataset for group in ranking.groups]
    members = ranking.groups[0].members
    iterations = [len(group.iterations) for group in ranking.groups]
    results_in_block = int(grid.is_comparable[np.ix_(datasets, members)].sum())
    return Comparison(
        family=family,
        datasets=[group.name for group in ranking.groups],
        pipelines=len(members),
        ordered_by="score" if ranking.is_ordered_by_score else "mean_rank",
        among_best_by=ranking.test_name,
        datasets_to_generalise=blocks_to_generalise(len(members)),
        no_skill=ranking.baseline_score,
        fewest_iterations=min(iterations),
        most_iterations=max(iterations),
        left_out_datasets=[
            name
            for dataset, name in enumerate(grid.datasets)
            if dataset not in datasets and grid.is_comparable[dataset, candidates].any()
        ],
        left_out_pipelines=[
            str(grid.pipelines[pipeline])
            for pipeline in candidates
            if pipeline not in members and grid.succeeded[:, pipeline].any()
        ],
        left_out_jobs=results_in_block - sum(iterations) * len(members),
    )


def _significant_wins(ranking: Ranking, by_dataset: dict[str, Ranking]) -> Ints | None:
    """Count the data sets on which the row beats the column. None if none of them has a test."""
    k = len(ranking.pipelines)
    wins = np.zeros((k, k), dtype=np.int64)
    has_tests = False
    for group in ranking.groups:
        within = by_dataset.get(group.name)
        if within is None or within.tests is None:
            continue
        shared = [pipeline for pipeline in ranking.pipelines if pipeline in within.positions]
        positions = [ranking.positions[pipeline] for pipeline in shared]
        positions_within = [within.positions[pipeline] for pipeline in shared]
        wins[np.ix_(positions, positions)] += within.tests.beats[np.ix_(positions_within, positions_within)]
        has_tests = True
    return wins if has_tests else None


def _pairs(
    family: str,
    ranking: Ranking,
    tests: BlockTests | None,
    overall: Ranking,
    by_dataset: dict[str, Ranking],
) -> Iterator[OverallTest]:
    ranked = ranks.rank_rows(ranking.dataset_losses)
    wins = (ranked[:, :, None] < ranked[:, None, :]).sum(axis=0)
    significant_wins = _significant_wins(ranking, by_dataset)
    for pair, first, second in pairs_to_store(ranking.pipelines, ranking.grid.stored.control):
        a, b = ranking.pipelines[first], ranking.pipelines[second]
        row = OverallTest(
            **vars(overall.pairwise(a, b)),
            family=family,
            learner_a=a.learner,
            variant_a=a.variant,
            learner_b=b.learner,
            variant_b=b.variant,
            wins=wins[first, second],
            ties=len(ranked) - wins[first, second] - wins[second, first],
            losses=wins[second, first],
        )
        if tests:
            row.nemenyi_p = tests.nemenyi_p[pair]
            row.wilcoxon_p = tests.wilcoxon_p[pair]
            row.wilcoxon_holm_p = tests.wilcoxon_holm_p[pair]
        if significant_wins is not None:
            row.significant_wins = significant_wins[first, second]
            row.significant_losses = significant_wins[second, first]
        yield row
