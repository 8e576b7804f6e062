"""The choice of a complete block of data sets by pipelines from a ragged grid."""

from __future__ import annotations

from functools import cache

import numpy as np

from bench._analysis.grid import ResultGrid, SplitGroup
from bench._arrays import Bools, Ints

# The best block is NP-hard to find. Narrowed runs leave a handful of candidates, and all are tried;
# only holes at random, as in a run that is under way, leave more than this.
_CANDIDATES_KEPT = 200


def complete_block(grid: ResultGrid, candidates: list[int], *, prefer_selected: bool) -> list[SplitGroup]:
    """One group per data set of the block, all with the same pipelines. Empty if there are no results."""
    present = grid.is_comparable[:, candidates]
    selected = np.nansum(grid["selected"][:, candidates], axis=2).astype(np.int64)
    datasets, pipelines = best_block(present, selected if prefer_selected else np.zeros_like(selected))
    groups = (grid.group(dataset, [candidates[place] for place in pipelines]) for dataset in datasets)
    return [group for group in groups if group]


def best_block(present: Bools, weights: Ints) -> tuple[list[int], list[int]]:
    """The data sets and pipelines whose cells weigh most, then are most, then span most data sets.

    On each of its data sets, the block's pipelines share at least one iteration.
    """

    def datasets_of(pipelines: frozenset[int]) -> Ints:
        return np.flatnonzero(np.any(np.all(present[:, sorted(pipelines)], axis=1), axis=-1))

    @cache
    def merit(pipelines: frozenset[int]) -> tuple[int, int, int, list[int]]:
        datasets, members = datasets_of(pipelines), sorted(pipelines)
        weight = int(weights[datasets][:, members].sum())
        return weight, len(datasets) * len(members), len(datasets), [-member for member in members]

    # A block that cannot grow has the pipelines that some splits have in common.
    offers = {frozenset(np.flatnonzero(split).tolist()) for cells in present for split in cells.T}
    offers.discard(frozenset())
    kept: list[frozenset[int]] = []
    for offer in sorted(offers, key=merit, reverse=True)[:_CANDIDATES_KEPT]:
        shared = {offer, *kept, *(offer & other for other in kept)} - {frozenset()}
        kept = sorted(shared, key=merit, reverse=True)[:_CANDIDATES_KEPT]
    return (datasets_of(kept[0]).tolist(), sorted(kept[0])) if kept else ([], [])
