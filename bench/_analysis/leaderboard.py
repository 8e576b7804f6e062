"""The leaderboard over all data sets, for the family of all pipelines and for that of the basic learners."""

from __future__ import annotations

import numpy as np

from bench._analysis.blocks import complete_block
from bench._analysis.grid import ResultGrid, nanmean
from bench._analysis.ranking import Ranking, unranked_summary
from bench._stats import elo, ranks
from bench._stats.pareto import pareto_front
from bench._store.result_rows import LeaderboardRow

# The columns of the grid whose means stand beside the score.
_AVERAGED = (
    "accuracy",
    "f1",
    "auc",
    "cross_entropy",
    "r2",
    "accuracy_by_train",
    "accuracy_by_predict",
    "train_seconds",
    "predict_seconds",
    "train_seconds_per_row",
    "predict_seconds_per_row",
    "tuning_seconds",
    "tuning_seconds_per_row",
)


def family_pipelines(grid: ResultGrid, family: str) -> list[int]:
    return grid.all_pipelines if family == "all" else grid.basic_pipelines


def overall_ranking(grid: ResultGrid, family: str) -> Ranking | None:
    """Rank the family's pipelines that have a successful job, on their largest complete block."""
    pipelines = [index for index in family_pipelines(grid, family) if grid.succeeded[:, index].any()]
    groups = complete_block(grid, pipelines, prefer_selected=family == "all")
    return Ranking.of(groups, is_overall=True) if groups else None


def leaderboard(grid: ResultGrid, family: str, ranking: Ranking | None) -> list[LeaderboardRow]:
    """Return the ranked pipelines, and after them, without a rank, those that never succeeded."""
    rows = _ranked_rows(ranking, family) if ranking else []
    datasets = list(range(len(grid.datasets)))
    for pipeline in family_pipelines(grid, family):
        if grid.has_result[:, pipeline].any() and not grid.succeeded[:, pipeline].any():
            row = LeaderboardRow(**vars(unranked_summary(grid, datasets, pipeline, grid.metric, family)))
            row.accuracy = None if row.error is None else 1 - row.error
            rows.append(row)
    return rows


def _ranked_rows(ranking: Ranking, family: str) -> list[LeaderboardRow]:
    groups = ranking.groups
    means = {
        column: nanmean(np.array([nanmean(group[column]) for group in groups]), axis=0)
        for column in _AVERAGED
    }
    mean_ranks = ranks.rank_rows(ranking.dataset_losses).mean(axis=0)
    timed_datasets = np.sum([(group["failed"] == 0).any(axis=1) for group in groups], axis=0)
    cores = np.max([np.nan_to_num(group["cores"], nan=1).max(axis=1) for group in groups], axis=0)
    always_succeeded = np.all([group.succeeded.all(axis=1) for group in groups], axis=0)
    fitting = means["train_seconds_per_row"] + np.nan_to_num(means["tuning_seconds_per_row"])
    on_train_front = pareto_front(ranking.losses, fitting, always_succeeded)
    on_predict_front = pareto_front(ranking.losses, means["predict_seconds_per_row"], always_succeeded)

    rows = []
    for position, summary in enumerate(ranking.summaries(family)):
        summary.mean_rank = mean_ranks[position]
        row = LeaderboardRow(
            **vars(summary),
            **{column: means[column][position] for column in _AVERAGED},
            datasets=len(groups),
            timed_datasets=timed_datasets[position],
            cores=int(cores[position]),
            on_train_front=bool(on_train_front[position]),
            on_predict_front=bool(on_predict_front[position]),
        )
        rows.append(row)
    if family == "all" and len(groups) >= elo.MIN_DATASETS and len(rows) > 1:
        _add_elo(rows, ranking)
    return rows


def _add_elo(rows: list[LeaderboardRow], ranking: Ranking) -> None:
    """Rate the pipelines. A job without a score of its own loses to every job that has one."""
    datasets = []
    for group in ranking.groups:
        losses = group.split_losses.losses
        worse_than_all = 2 * np.abs(losses).max() + 1
        datasets.append(np.where(group.succeeded, losses, worse_than_all))
    for row, rating, low, high in zip(rows, *elo.elo(datasets), strict=True):
        row.elo, row.elo_low, row.elo_high = rating, low, high
