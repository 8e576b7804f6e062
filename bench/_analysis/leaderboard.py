"""The leaderboard and the tests across data sets, for all pipelines and for the basic learners."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bench._analysis.blocks import complete_block
from bench._analysis.grid import ResultGrid, nanmean
from bench._analysis.ranking import MAX_FOR_ALL_PAIRS, Ranking, is_by_score, stored_pairs, unranked
from bench._arrays import Ints
from bench._stats import elo, ranks
from bench._stats.all_pairs import AcrossBlocks, across_blocks, bars, square
from bench._stats.multiple_comparison import ample_blocks
from bench._store.result_rows import Comparison, DiagramBar, LeaderboardRow, OverallTest
from bench._store.schema import Row

_AVERAGED = (
    *("accuracy", "f1", "auc", "cross_entropy", "r2", "accuracy_by_train", "accuracy_by_predict"),
    *(
        "train_seconds",
        "predict_seconds",
        "train_seconds_per_row",
        "predict_seconds_per_row",
        "tuning_seconds",
    ),
)


def overall_standing(grid: ResultGrid, family: str) -> Ranking | None:
    """On the largest complete block of the pipelines that have a successful job."""
    candidates = [member for member in _candidates(grid, family) if grid.succeeded[:, member].any()]
    block = complete_block(grid, candidates, prefer_selected=family == "all")
    return Ranking.of(block, is_overall=True) if block else None


def rankings(grid: ResultGrid, family: str, standing: Ranking | None) -> list[LeaderboardRow]:
    """Pipelines without any successful job come last, and have no rank."""
    hopeless = [
        LeaderboardRow(**vars(unranked(grid, list(range(len(grid.datasets))), member, grid.metric, family)))
        for member in _candidates(grid, family)
        if grid.has_result[:, member].any() and not grid.succeeded[:, member].any()
    ]
    for row in hopeless:
        row.accuracy = None if row.error is None else 1 - row.error
    return (_ranked(standing, family) if standing else []) + hopeless


def _ranked(standing: Ranking, family: str) -> list[LeaderboardRow]:
    block = standing.block
    means = {name: nanmean(np.array([nanmean(group[name]) for group in block]), axis=0) for name in _AVERAGED}
    mean_ranks = ranks.rank_rows(standing.mean_losses).mean(axis=0)
    timed = np.sum([(group["failed"] == 0).any(axis=1) for group in block], axis=0)
    cores = np.max([np.nan_to_num(group["cores"], nan=1).max(axis=1) for group in block], axis=0)
    is_sound = np.all([group.succeeded.all(axis=1) for group in block], axis=0)
    by_train, by_predict = (
        ranks.pareto_front(standing.losses, means[f"{phase}_seconds_per_row"], is_sound).tolist()
        for phase in ("train", "predict")
    )
    rows = [
        LeaderboardRow(
            **vars(each)
            | {"mean_rank": mean_ranks[place]}
            | {name: means[name][place] for name in _AVERAGED},
            datasets=len(block),
            timed_datasets=timed[place],
            cores=int(cores[place]),
            on_train_front=by_train[place],
            on_predict_front=by_predict[place],
        )
        for place, each in enumerate(standing.scored(family))
    ]
    if family == "all" and len(block) >= elo.MIN_DATASETS and len(rows) > 1:
        # A job without a score of its own loses to every job that has one.
        games = [
            np.where(each.succeeded, each.split_losses.losses, 2 * np.abs(each.split_losses.losses).max() + 1)
            for each in block
        ]
        for row, ratings in zip(rows, np.transpose(elo.elo(games)), strict=True):
            row.elo, row.elo_low, row.elo_high = ratings
    return rows


def across_datasets(
    family: str, standing: Ranking, main: Ranking, by_dataset: dict[str, Ranking]
) -> Iterator[Row]:
    """The family's comparison, its pairs and its bars. Verdicts are those of `main`."""
    k, comparison = len(standing.pipelines), _extent(standing, family)
    tests = across_blocks(standing.mean_losses) if min(standing.mean_losses.shape) > 1 else None
    if tests:
        comparison.friedman_statistic, comparison.friedman_p = tests.friedman
        comparison.iman_davenport_statistic, comparison.iman_davenport_p = tests.iman_davenport
        comparison.critical_difference = tests.critical_difference
        comparison.wilcoxon_floor, comparison.datasets_needed = tests.wilcoxon_floor, tests.blocks_needed
    if tests and k <= MAX_FOR_ALL_PAIRS:
        comparison.bars_by = "wilcoxon" if tests.wilcoxon_can_decide else "nemenyi"
        for number, bar in enumerate(bars(square(tests.differs, k))):
            yield from (
                DiagramBar(family=family, bar=number, **standing.pipelines[place]._asdict()) for place in bar
            )
    yield comparison
    yield from _pairs(family, standing, tests, main, by_dataset)


def _candidates(grid: ResultGrid, family: str) -> list[int]:
    return grid.all_pipelines if family == "all" else grid.basic_pipelines


def _extent(standing: Ranking, family: str) -> Comparison:
    block, grid = standing.block, standing.grid
    candidates = _candidates(grid, family)
    datasets, members = [group.dataset for group in block], block[0].members
    iterations = [len(group.iterations) for group in block]
    return Comparison(
        family=family,
        datasets=[group.name for group in block],
        pipelines=len(members),
        ordered_by="score" if is_by_score(standing.contest, len(block)) else "mean_rank",
        among_best_by=standing.test,
        datasets_to_generalise=ample_blocks(len(members)),
        no_skill=standing.metric.loss(standing.guessing) + 0.0,
        fewest_iterations=min(iterations),
        most_iterations=max(iterations),
        left_out_datasets=[
            name
            for place, name in enumerate(grid.datasets)
            if place not in datasets and grid.is_comparable[place, candidates].any()
        ],
        left_out_pipelines=[
            str(grid.pipelines[member])
            for member in candidates
            if member not in members and grid.succeeded[:, member].any()
        ],
        left_out_jobs=int(grid.is_comparable[np.ix_(datasets, members)].sum())
        - sum(iterations) * len(members),
    )


def _significant_wins(standing: Ranking, by_dataset: dict[str, Ranking]) -> Ints | None:
    """On how many of its data sets the row beats the column. None if none of them has a verdict."""
    wins, has_verdicts = np.zeros((len(standing.pipelines),) * 2, dtype=np.int64), False
    for group in standing.block:
        within = by_dataset.get(group.name)
        if within and within.contest:
            shared = [name for name in standing.pipelines if name in within.place_of]
            here, there = ([each.place_of[name] for name in shared] for each in (standing, within))
            wins[np.ix_(here, here)] += within.contest.beats[np.ix_(there, there)]
            has_verdicts = True
    return wins if has_verdicts else None


def _pairs(
    family: str,
    standing: Ranking,
    tests: AcrossBlocks | None,
    main: Ranking,
    by_dataset: dict[str, Ranking],
) -> Iterator[OverallTest]:
    pipelines, significant = standing.pipelines, _significant_wins(standing, by_dataset)
    ranked = ranks.rank_rows(standing.mean_losses)
    wins = (ranked[:, :, None] < ranked[:, None, :]).sum(axis=0)
    for pair, first, second in stored_pairs(pipelines, standing.grid.stored.control):
        a, b, won, lost = pipelines[first], pipelines[second], wins[first, second], wins[second, first]
        row = OverallTest(
            **vars(main.analysed_run(a, b)),
            family=family,
            learner_a=a.learner,
            variant_a=a.variant,
            learner_b=b.learner,
            variant_b=b.variant,
            wins=won,
            ties=len(ranked) - won - lost,
            losses=lost,
        )
        if tests:
            row.nemenyi_p = tests.nemenyi_p[pair]
            row.wilcoxon_p, row.wilcoxon_holm_p = tests.wilcoxon_p[pair], tests.wilcoxon_holm_p[pair]
        if significant is not None:
            row.significant_wins, row.significant_losses = (
                significant[first, second],
                significant[second, first],
            )
        yield row
