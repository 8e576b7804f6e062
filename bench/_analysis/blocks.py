"""The choice of a complete block of data sets by pipelines, where some jobs of the grid have no result."""

from __future__ import annotations

from functools import cache

import numpy as np

from bench._analysis.grid import ResultGrid, SplitGroup
from bench._arrays import Bools, Ints

# The best block is NP-hard to find, so this is a beam search. Narrowed runs leave a handful of candidates,
# and all are tried. Only results that are missing at random, as in a run under way, leave more than this.
_BEAM_WIDTH = 200


def complete_block(grid: ResultGrid, pipelines: list[int], *, prefer_selected: bool) -> list[SplitGroup]:
    """Return the largest complete block of these pipelines, as one group for each of its data sets.

    With `prefer_selected`, the jobs that the run was asked for count before the size. The list is empty if
    there are no results.
    """
    selected_jobs = np.nansum(grid["selected"][:, pipelines], axis=2).astype(np.int64)
    weights = selected_jobs if prefer_selected else np.zeros_like(selected_jobs)
    datasets, chosen = best_block(grid.is_comparable[:, pipelines], weights)
    members = [pipelines[index] for index in chosen]
    groups = [grid.group(dataset, members) for dataset in datasets]
    return [group for group in groups if group]


def best_block(present: Bools, weights: Ints) -> tuple[list[int], list[int]]:
    """Return the data sets and the pipelines of the block with the most weight.

    `present` has shape (data sets, pipelines, iterations), and `weights` (data sets, pipelines). On each of
    its data sets, the block's pipelines share at least one iteration. Of blocks of equal weight the largest
    wins, and then the one with most data sets.
    """

    def datasets_of(pipelines: frozenset[int]) -> Ints:
        is_shared_split = np.all(present[:, sorted(pipelines)], axis=1)
        return np.flatnonzero(np.any(is_shared_split, axis=-1))

    @cache
    def objective(pipelines: frozenset[int]) -> tuple[int, int, int, list[int]]:
        datasets = datasets_of(pipelines)
        members = sorted(pipelines)
        weight = int(weights[datasets][:, members].sum())
        return weight, len(datasets) * len(members), len(datasets), [-member for member in members]

    # The pipelines of a maximal block are the intersection of those of some splits.
    of_splits = {frozenset(np.flatnonzero(split).tolist()) for dataset in present for split in dataset.T}
    of_splits.discard(frozenset())
    beam: list[frozenset[int]] = []
    for pipelines in sorted(of_splits, key=objective, reverse=True)[:_BEAM_WIDTH]:
        candidates = {pipelines, *beam, *(pipelines & other for other in beam)} - {frozenset()}
        beam = sorted(candidates, key=objective, reverse=True)[:_BEAM_WIDTH]
    if not beam:
        return [], []
    return datasets_of(beam[0]).tolist(), sorted(beam[0])
