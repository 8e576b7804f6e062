"""The leaderboard and the tests across data sets, for all pipelines and for the basic learners."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bench._analysis.blocks import complete_block
from bench._analysis.grid import ResultGrid, SplitGroup, mean_of_known
from bench._analysis.names import PipelineName, Row, pipeline_rows
from bench._analysis.per_dataset import unranked
from bench._analysis.standing import MOST_FOR_ALL_PAIRS, Standing, score_columns, stored_pairs
from bench._arrays import Array, Ints
from bench._stats import elo, ranks
from bench._stats.across_blocks import AcrossBlocks, across_blocks, bars, square
from bench._stats.contest import ample_blocks
from bench._stats.pareto import pareto_front

_AVERAGED = (
    "accuracy",
    "f1",
    "auc",
    "cross_entropy",
    "train_seconds",
    "predict_seconds",
    "train_seconds_per_row",
    "predict_seconds_per_row",
    "tuning_seconds",
    "accuracy_by_train",
    "accuracy_by_predict",
)


def overall_standing(grid: ResultGrid, family: str, control: PipelineName | None) -> Standing | None:
    """On the largest complete block of the pipelines that have a successful job."""
    candidates = [member for member in _candidates(grid, family) if grid.earned[:, member].any()]
    block = complete_block(grid, candidates, prefer_selected=family == "all")
    if not block:
        return None
    has_success = np.any([group.of(grid.earned).any(axis=1) for group in block], axis=0)
    ranked = np.array(block[0].members)[has_success].tolist()
    return Standing.of([group.only(ranked) for group in block], control) if ranked else None


def ranking_rows(grid: ResultGrid, family: str, standing: Standing | None) -> list[Row]:
    """The rows of run_rankings. Pipelines without any successful job come last, and have no rank."""
    hopeless = [
        member
        for member in _candidates(grid, family)
        if grid.has_result[:, member].any() and not grid.earned[:, member].any()
    ]
    rows = unranked(grid, list(range(len(grid.datasets))), hopeless)
    if standing:
        columns = standing.columns() | _means(standing.block)
        columns["mean_rank"] = ranks.rank_rows(standing.mean_losses).mean(axis=0)
        if family == "all":
            columns |= _ratings(standing)
        is_sound = columns["failures"] + columns["unscored"] == 0
        for phase in ("train", "predict"):
            seconds = columns[f"{phase}_seconds_per_row"]
            columns[f"on_{phase}_front"] = pareto_front(standing.losses, seconds, is_sound)
        rows = [
            row | {"datasets": len(standing.block)} for row in pipeline_rows(standing.pipelines, columns)
        ] + rows
    return [{"family": family} | row for row in rows]


def across_datasets(
    family: str,
    standing: Standing,
    main: Standing,
    by_dataset: dict[str, Standing],
    control: PipelineName | None,
) -> dict[str, list[Row]]:
    """The family's rows of run_comparisons, run_overall_tests and run_bars. Verdicts are those of `main`."""
    k = len(standing.pipelines)
    tests = across_blocks(standing.mean_losses) if min(standing.mean_losses.shape) > 1 else None
    comparison = _extent(standing, family) | {"among_best_by": standing.test}
    joined = []
    if k > 1:
        comparison["datasets_to_generalise"] = ample_blocks(k)
    if tests:
        comparison |= _omnibus(tests)
        if k <= MOST_FOR_ALL_PAIRS:
            comparison["bars_by"] = "wilcoxon" if tests.wilcoxon_can_decide else "nemenyi"
            joined = bars(square(tests.differs, k))
    tables = {
        "run_comparisons": [comparison],
        "run_overall_tests": list(_pairs(standing, tests, main, by_dataset, control)),
        "run_bars": [
            {"bar": number, **standing.pipelines[place].columns()}
            for number, bar in enumerate(joined)
            for place in bar
        ],
    }
    return {name: [{"family": family} | row for row in rows] for name, rows in tables.items()}


def _candidates(grid: ResultGrid, family: str) -> list[int]:
    return grid.everything if family == "all" else grid.basic


def _means(block: list[SplitGroup]) -> dict[str, Array]:
    columns = score_columns(block)
    for measure in _AVERAGED:
        columns[measure] = mean_of_known(np.array([mean_of_known(group[measure]) for group in block]), axis=0)
    columns["timed_datasets"] = np.sum([(group["failed"] == 0).any(axis=1) for group in block], axis=0)
    columns["cores"] = np.max(
        [np.nan_to_num(group["cores"], nan=1).max(axis=1) for group in block], axis=0
    ).astype(int)
    return columns


def _ratings(standing: Standing) -> dict[str, Array]:
    if len(standing.block) < elo.FEWEST_DATASETS or len(standing.pipelines) < 2:
        return {}
    # A job without a score of its own loses to every job that has one.
    games = [
        np.where(group.of(group.grid.earned), group.splits.losses, 2 * np.abs(group.splits.losses).max() + 1)
        for group in standing.block
    ]
    return dict(zip(("elo", "elo_low", "elo_high"), elo.elo(games), strict=True))


def _extent(standing: Standing, family: str) -> Row:
    block, grid = standing.block, standing.block[0].grid
    candidates = _candidates(grid, family)
    datasets, members = [group.dataset for group in block], block[0].members
    iterations = [len(group.iterations) for group in block]
    return {
        "datasets": [group.name for group in block],
        "pipelines": len(members),
        "no_skill": grid.sign * float(np.mean([group.no_skill.mean() for group in block])) + 0.0,
        "fewest_iterations": min(iterations),
        "most_iterations": max(iterations),
        "left_out_datasets": [
            name
            for place, name in enumerate(grid.datasets)
            if place not in datasets and grid.present[place, candidates].any()
        ],
        "left_out_pipelines": [
            str(grid.pipelines[member])
            for member in candidates
            if member not in members and grid.earned[:, member].any()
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
    }


def _significant_wins(standing: Standing, by_dataset: dict[str, Standing]) -> Ints | None:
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
    standing: Standing,
    tests: AcrossBlocks | None,
    main: Standing,
    by_dataset: dict[str, Standing],
    control: PipelineName | None,
) -> Iterator[Row]:
    pipelines, significant = standing.pipelines, _significant_wins(standing, by_dataset)
    errors = np.mean([group["error"].mean(axis=1) for group in standing.block], axis=0)
    error_gaps, _ = ranks.difference(errors[:, None], errors)
    ranked = ranks.rank_rows(standing.mean_losses)
    wins = (ranked[:, :, None] < ranked[:, None, :]).sum(axis=0)
    for pair, first, second in stored_pairs(pipelines, control):
        a, b = pipelines[first], pipelines[second]
        won, lost = int(wins[first, second]), int(wins[second, first])
        row = a.columns("_a") | b.columns("_b") | main.verdict(a, b)
        row |= {"wins": won, "ties": len(ranked) - won - lost, "losses": lost}
        row["error_difference"] = float(error_gaps[first, second])
        if tests:
            row |= {
                name: float(getattr(tests, name)[pair])
                for name in ("nemenyi_p", "wilcoxon_p", "wilcoxon_holm_p")
            }
        if significant is not None:
            row["significant_wins"] = int(significant[first, second])
            row["significant_losses"] = int(significant[second, first])
        yield row
