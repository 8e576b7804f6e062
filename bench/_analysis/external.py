"""The study's pipelines and its `external_scores` in one ranking, on the splits that both sides have."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench._analysis.grid import ResultGrid
from bench._analysis.ranking import Ranking
from bench._arrays import Floats
from bench._stats import elo, ranks
from bench._store.research_rows import ExternalDatasetScore
from bench._store.result_rows import LeaderboardRow
from bench._store.schema import Row
from bench._store.tables import ExternalScore, PipelineName

# What a pipeline's row keeps from the study's own leaderboard, as the published methods have no say in it.
_KEPT = (
    *(
        "train_seconds",
        "predict_seconds",
        "train_seconds_per_row",
        "predict_seconds_per_row",
        "tuning_seconds",
    ),
    *("cores", "failures", "unscored", "among_best", "beaten_by", "beats_no_skill"),
)


@dataclass(frozen=True)
class _Shared:
    """One data set's losses on the splits that both sides have."""

    dataset: int
    # Empty where a published mean stands against the mean of all our splits.
    iterations: list[int]
    # By pipeline or published method: a loss for each of those splits.
    losses: dict[PipelineName, Floats]


def against_external(ranking: Ranking | None, own_rows: list[LeaderboardRow]) -> Iterator[Row]:
    """Yield the scores on each data set, and the leaderboard of the family `external`.

    That goes by the data sets which at least half of the published methods have. A method that lacks one of
    those gets no rank, since a mean over other data sets would not be comparable.
    """
    if ranking is None or not ranking.grid.stored.rows(ExternalScore):
        return
    grid, shared = ranking.grid, list(_shared_splits(ranking))
    own = set(ranking.pipelines)
    external = list(dict.fromkeys(name for each in shared for name in each.losses if name not in own))
    block = [each for each in shared if 2 * (len(each.losses) - len(own)) >= len(external)]
    complete = [name for name in external if all(name in each.losses for each in block)]
    for each in shared:
        for name, losses in each.losses.items():
            yield ExternalDatasetScore(
                **name._asdict(),
                dataset=grid.datasets[each.dataset],
                is_external=name not in own,
                score=grid.metrics[each.dataset].loss(float(losses.mean())),
                iterations=each.iterations,
                is_ranked=any(each is ranked for ranked in block),
            )
    if not (block and complete):
        return
    by_name = {row.pipeline: row for row in own_rows}
    yield from _ranked(grid, block, [*ranking.pipelines, *complete], by_name)
    published = (PipelineName(row.method, "none") for row in grid.stored.rows(ExternalScore))
    for name in dict.fromkeys([*external, *published]):
        if name not in complete:
            yield _row(grid, name, by_name, datasets=sum(name in each.losses for each in block))
    yield from (_row(grid, name, by_name) for name in by_name if name not in own)


def _shared_splits(ranking: Ranking) -> Iterator[_Shared]:
    grid = ranking.grid
    published: dict[str, dict[str, dict[int | None, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in grid.stored.rows(ExternalScore):
        metric = grid.metrics[grid.datasets.index(row.dataset)]
        # A report may go by another metric than the one that was published.
        if row.metric == metric.name:
            published[row.dataset][row.method][row.iteration] = metric.loss(row.value)
    for group in ranking.groups:
        own = dict(zip(group.pipelines, group.select(grid.losses), strict=True))
        ours: list[int | None] = group.iterations.tolist()
        by_method = published[group.name]
        # Of the sets of splits that a method shares with us, the one that most methods have.
        common = Counter(
            tuple(split for split in [None, *ours] if split in losses) for losses in by_method.values()
        )
        common.pop((), None)
        if not common:
            continue
        [(splits, _)] = common.most_common(1)
        if splits == (None,):
            losses = {name: each.mean(keepdims=True) for name, each in own.items()}
        else:
            losses = {name: each[[ours.index(split) for split in splits]] for name, each in own.items()}
        for method, by_split in by_method.items():
            if set(splits) <= by_split.keys():
                losses[PipelineName(method, "none")] = np.array([by_split[split] for split in splits])
        yield _Shared(group.dataset, [split for split in splits if split is not None], losses)


def _ranked(
    grid: ResultGrid, block: list[_Shared], names: list[PipelineName], own: dict[PipelineName, LeaderboardRow]
) -> list[LeaderboardRow]:
    """Order the methods by their mean rank, and break its ties by their mean loss."""
    by_dataset = [np.array([each.losses[name] for name in names]) for each in block]
    means = np.array([losses.mean(axis=1) for losses in by_dataset])
    mean_ranks = ranks.rank_rows(means).mean(axis=0)
    origins, units = np.array([grid.scale(each.dataset) for each in block]).T[..., None]
    pooled = ((means - origins) / units).mean(axis=0)
    positions = ranks.competition_ranks(mean_ranks)
    rows = [
        _row(
            grid,
            name,
            own,
            rank=int(positions[index]),
            mean_rank=mean_ranks[index],
            score=grid.metric.loss(pooled[index]),
            datasets=len(block),
        )
        for index, name in enumerate(names)
    ]
    if len(block) >= elo.MIN_DATASETS:
        for row, rating, low, high in zip(rows, *elo.elo(by_dataset), strict=True):
            row.elo, row.elo_low, row.elo_high = rating, low, high
    return [rows[index] for index in np.lexsort((pooled, positions))]


def _row(
    grid: ResultGrid, name: PipelineName, own: dict[PipelineName, LeaderboardRow], **fields: Any
) -> LeaderboardRow:
    kept: dict[str, Any] = {"failures": 0, "unscored": 0}
    if name in own:
        kept = {field: getattr(own[name], field) for field in _KEPT}
    return LeaderboardRow(
        **name._asdict(),
        **kept,
        **fields,
        family="external",
        metric=grid.metric.name,
        is_external=name not in own,
    )
