"""The leaderboard and the tests across data sets, for all pipelines and for the basic learners."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bench._analysis.grid import Group, ResultGrid, mean_of_known
from bench._analysis.intervals import error_interval
from bench._analysis.names import PipelineName, Row
from bench._analysis.per_dataset import places
from bench._arrays import Floats
from bench._stats import ranks
from bench._stats.across_blocks import AcrossBlocks, across_blocks, bars, square

_AVERAGED = (
    "accuracy",
    "f1",
    "auc",
    "cross_entropy",
    "train_seconds",
    "predict_seconds",
    "tuning_seconds",
    "accuracy_by_train",
    "accuracy_by_predict",
)
# (winner, loser) to the number of data sets on which the corrected test says so.
_Wins = Counter[tuple[PipelineName, PipelineName]]


@dataclass(frozen=True)
class Ranking:
    """The rows of run_comparisons, run_rankings, run_overall_tests and run_bars for one family."""

    comparison: Row
    pipelines: list[Row]
    pairs: list[Row]
    bars: list[Row]


def rank_block(family: str, block: list[Group], candidates: list[int], dataset_tests: list[Row]) -> Ranking:
    grid = block[0].grid
    errors = np.array([group["error"].mean(axis=1) for group in block])
    mean_ranks = ranks.rank_rows(errors).mean(axis=0)
    # Mean ranks differ by at least 1 / (2n), so the second term only breaks their ties.
    merit = mean_ranks + ranks.rank_rows(errors.mean(axis=0)) / (4 * errors.size)
    order = np.argsort(merit, kind="stable")
    members = [block[0].members[place] for place in order]
    block = [Group(grid, group.dataset, members, group.iterations) for group in block]
    errors, pipelines = errors[:, order], block[0].pipelines

    tests = across_blocks(errors) if min(errors.shape) > 1 else None
    wins = _significant_wins(family, block, dataset_tests)
    decided_by, among_best = _among_best(pipelines, errors, tests, wins)
    joined = bars(square(tests.differs, len(members))) if tests else []
    columns = {"rank": places(merit[order]), "mean_rank": mean_ranks[order], **_means(block)}
    rows = [
        {
            "family": family,
            **pipeline.columns(),
            **{name: values[place].item() for name, values in columns.items()},
            "datasets": len(block),
            "among_best": among_best[place],
        }
        for place, pipeline in enumerate(pipelines)
    ]
    comparison = {"family": family, "among_best_by": decided_by} | _extent(grid, block, candidates)
    pairs = [{"family": family} | row for row in _pairs(pipelines, errors, tests, wins)]
    bar_rows = [
        {"family": family, "bar": number, **pipelines[place].columns()}
        for number, bar in enumerate(joined)
        for place in bar
    ]
    return Ranking(comparison | (_omnibus(tests) if tests else {}), rows, pairs, bar_rows)


def _means(block: list[Group]) -> dict[str, Floats]:
    means = dict(zip(("error", "error_low", "error_high"), error_interval(block), strict=True))
    for measure in _AVERAGED:
        means[measure] = mean_of_known(np.array([mean_of_known(group[measure]) for group in block]), axis=0)
    means["failures"] = np.sum([group["failed"].sum(axis=1) for group in block], axis=0).astype(int)
    return means


def _significant_wins(family: str, block: list[Group], dataset_tests: list[Row]) -> _Wins | None:
    """None if no data set of the block has a verdict."""
    datasets = {group.name for group in block}
    tested = [
        row
        for row in dataset_tests
        if row["family"] == family and row["dataset"] in datasets and "verdict" in row
    ]
    wins: _Wins = Counter()
    for row in tested:
        if row["verdict"] != "tie":
            a, b = (
                PipelineName(row["learner_a"], row["variant_a"]),
                PipelineName(row["learner_b"], row["variant_b"]),
            )
            wins[(a, b) if row["verdict"] == "better" else (b, a)] += 1
    return wins if tested else None


def _among_best(
    pipelines: list[PipelineName], errors: Floats, tests: AcrossBlocks | None, wins: _Wins | None
) -> tuple[str | None, list[bool | None]]:
    """The test that decides, and whom it does not find worse than the first of `pipelines`."""
    leader = pipelines[0]
    if len(pipelines) == 1:
        return None, [True]
    if tests and tests.wilcoxon_can_decide:
        # Head to head, a pipeline can beat one with a better mean rank.
        gaps = errors.T - errors[:, 0]
        is_behind = (np.sign(gaps) * ranks.rank_rows(np.abs(gaps))).sum(axis=1) > 0
        return "wilcoxon", (~(square(tests.differs, len(pipelines))[0] & is_behind)).tolist()
    if wins is not None:
        return "corrected_t", [wins[leader, other] <= wins[other, leader] for other in pipelines]
    if tests:
        return "nemenyi", (~square(tests.differs, len(pipelines))[0]).tolist()
    return None, [None] * len(pipelines)


def _extent(grid: ResultGrid, block: list[Group], candidates: list[int]) -> Row:
    has_results = np.asarray(grid.present[:, candidates].any(axis=2))
    datasets, members = [group.dataset for group in block], block[0].members
    iterations = [len(group.iterations) for group in block]
    return {
        "datasets": [group.name for group in block],
        "pipelines": len(members),
        "fewest_iterations": min(iterations),
        "most_iterations": max(iterations),
        "left_out_datasets": [
            name
            for place, name in enumerate(grid.datasets)
            if has_results[place].any() and place not in datasets
        ],
        "left_out_pipelines": [
            str(grid.pipelines[member])
            for place, member in enumerate(candidates)
            if has_results[:, place].any() and member not in members
        ],
        "left_out_jobs": int(grid.present[np.ix_(datasets, members)].sum()) - sum(iterations) * len(members),
    }


def _omnibus(tests: AcrossBlocks) -> Row:
    return {
        "friedman_statistic": tests.friedman.statistic,
        "friedman_p": tests.friedman.p,
        "iman_davenport_statistic": tests.iman_davenport.statistic,
        "iman_davenport_p": tests.iman_davenport.p,
        "critical_difference": tests.critical_difference,
        "wilcoxon_floor": tests.wilcoxon_floor,
        "datasets_needed": tests.blocks_needed,
        "bars_by": "wilcoxon" if tests.wilcoxon_can_decide else "nemenyi",
    }


def _pairs(
    pipelines: list[PipelineName], errors: Floats, tests: AcrossBlocks | None, wins: _Wins | None
) -> list[Row]:
    differences, _ = ranks.pair_differences(errors)
    columns = {
        "error_difference": differences.mean(axis=1),
        "wins": (differences < 0).sum(axis=1),
        "ties": (differences == 0).sum(axis=1),
        "losses": (differences > 0).sum(axis=1),
    }
    if tests:
        columns |= {name: getattr(tests, name) for name in ("nemenyi_p", "wilcoxon_p", "wilcoxon_holm_p")}
    return [
        a.columns("_a")
        | b.columns("_b")
        | {name: values[pair].item() for name, values in columns.items()}
        | ({} if wins is None else {"significant_wins": wins[a, b], "significant_losses": wins[b, a]})
        for pair, (a, b) in enumerate(combinations(pipelines, 2))
    ]
