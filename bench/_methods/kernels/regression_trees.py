"""Growing and walking one tree of a regression forest, on columns that are cut into at most 256 bins."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import vectorised

BINS = 256


class Tree(NamedTuple):
    variable: Array  # -1 for a leaf
    value: Array  # a leaf's mean, or the threshold above which a row goes right
    left: Array  # the right child follows the left one


@vectorised
def grow(
    bins: Array,
    centres: Array,
    target: Array,
    weights: Array,
    tried: int,
    smallest_split: int,
    seed: int,
    tree: Tree,
) -> int:
    """Fill `tree` and return its number of nodes. `bins` is variables by rows, `centres` by bins."""
    rows, variables = np.flatnonzero(weights), np.arange(len(bins))
    spans, masses, sums = np.empty((len(tree.left), 2), np.int64), np.zeros(BINS), np.zeros(BINS)
    spans[0, 0], spans[0, 1], nodes, node = 0, len(rows), 1, 0
    while node < nodes:
        start, end = spans[node, 0], spans[node, 1]
        mass = total = 0.0
        for row in rows[start:end]:
            mass += weights[row]
            total += weights[row] * target[row]
        mean, best, chosen, last, following, varied = total / mass, 1e-12, -1, 0, 0, 0
        for draw in range(len(variables) if end - start >= smallest_split else 0):
            seed = (seed * 1103515245 + 12345) % 2**31
            other = draw + (seed >> 8) % (len(variables) - draw)
            variables[draw], variables[other] = variables[other], variables[draw]
            lowest, highest = BINS, 0
            for row in rows[start:end]:
                place = np.int64(bins[variables[draw], row])
                masses[place] += weights[row]
                sums[place] += weights[row] * (target[row] - mean)
                lowest, highest = min(lowest, place), max(highest, place)  # type: ignore[assignment]
            below, surplus, previous = 0.0, 0.0, lowest
            for filled in range(lowest, highest + 1):
                if masses[filled] > 0:
                    if filled > lowest and surplus * surplus * mass > best * below * (mass - below) > 0:
                        best = surplus * surplus * mass / (below * (mass - below))
                        chosen, last, following = variables[draw], previous, filled
                    below, surplus, previous = below + masses[filled], surplus + sums[filled], filled
                masses[filled] = sums[filled] = 0.0
            # A variable that is constant here does not count as tried.
            varied += highest > lowest
            if varied == tried:
                break
        tree.variable[node], tree.value[node], tree.left[node] = chosen, mean, nodes
        if chosen >= 0:
            tree.value[node], middle = (centres[chosen, last] + centres[chosen, following]) / 2, start
            for position in range(start, end):
                if bins[chosen, rows[position]] <= last:
                    rows[position], rows[middle] = rows[middle], rows[position]
                    middle += 1
            spans[nodes, 0], spans[nodes, 1], spans[nodes + 1, 0], spans[nodes + 1, 1] = (
                start,
                middle,
                middle,
                end,
            )
            nodes += 2
        node += 1
    return nodes


@vectorised
def walk(tree: Tree, values: Array, means: Array) -> None:
    """Fill `means` with the leaf of each row. `values` is rows by variables."""
    for row in range(len(values)):
        node = 0
        while tree.variable[node] >= 0:
            node = tree.left[node] + (values[row, tree.variable[node]] > tree.value[node])
        means[row] = tree.value[node]
