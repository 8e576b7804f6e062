"""Growing and applying one tree of a regression forest (Breiman 2001).

Splits minimise the squared error, on histograms of at most 256 bins for each variable.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import vectorised

BINS = 256


class Tree(NamedTuple):
    """The arrays of a tree's nodes. Node 0 is the root."""

    variable: Array  # -1 for a leaf
    value: Array  # a leaf's mean, or the threshold above which a row goes right
    left: Array  # the right child follows the left one


@vectorised
def grow(
    bins: Array,
    centres: Array,
    target: Array,
    weights: Array,
    variables_per_split: int,
    min_split: int,
    seed: int,
    tree: Tree,
) -> int:
    """Grow `tree` breadth first, and return its number of nodes.

    `bins` is variables by rows, and `centres` variables by bins. `weights` are the bootstrap counts.
    """
    rows = np.flatnonzero(weights)
    variables = np.arange(len(bins))
    bin_weights, bin_residuals = np.zeros(BINS), np.zeros(BINS)
    # Where each node's rows start and end in `rows`.
    spans = np.empty((len(tree.left), 2), np.int64)
    spans[0, 0], spans[0, 1] = 0, len(rows)
    node, nodes = 0, 1
    while node < nodes:
        start, end = spans[node, 0], spans[node, 1]
        node_weight = total = 0.0
        for row in rows[start:end]:
            node_weight += weights[row]
            total += weights[row] * target[row]
        mean = total / node_weight
        best_gain, chosen = 1e-12, -1
        last_left, first_right = 0, 0
        tried = 0
        for draw in range(len(variables) if end - start >= min_split else 0):
            # A Fisher-Yates shuffle of the variables, by a linear congruential generator.
            seed = (seed * 1103515245 + 12345) % 2**31
            other = draw + (seed >> 8) % (len(variables) - draw)
            variables[draw], variables[other] = variables[other], variables[draw]
            lowest, highest = BINS, 0
            for row in rows[start:end]:
                bin_index = np.int64(bins[variables[draw], row])
                bin_weights[bin_index] += weights[row]
                bin_residuals[bin_index] += weights[row] * (target[row] - mean)
                lowest, highest = min(lowest, bin_index), max(highest, bin_index)  # type: ignore[assignment]
            left_weight, left_residual = 0.0, 0.0
            previous = lowest
            for filled in range(lowest, highest + 1):
                if bin_weights[filled] > 0:
                    if (
                        filled > lowest
                        and left_residual * left_residual * node_weight
                        > best_gain * left_weight * (node_weight - left_weight)
                        > 0
                    ):
                        best_gain = (
                            left_residual
                            * left_residual
                            * node_weight
                            / (left_weight * (node_weight - left_weight))
                        )
                        chosen, last_left, first_right = variables[draw], previous, filled
                    left_weight += bin_weights[filled]
                    left_residual += bin_residuals[filled]
                    previous = filled
                bin_weights[filled] = bin_residuals[filled] = 0.0
            # A variable that is constant here does not count as tried.
            tried += highest > lowest
            if tried == variables_per_split:
                break
        tree.variable[node], tree.value[node], tree.left[node] = chosen, mean, nodes
        if chosen >= 0:
            tree.value[node] = (centres[chosen, last_left] + centres[chosen, first_right]) / 2
            middle = start
            for position in range(start, end):
                if bins[chosen, rows[position]] <= last_left:
                    rows[position], rows[middle] = rows[middle], rows[position]
                    middle += 1
            spans[nodes, 0], spans[nodes, 1] = start, middle
            spans[nodes + 1, 0], spans[nodes + 1, 1] = middle, end
            nodes += 2
        node += 1
    return nodes


@vectorised
def walk(tree: Tree, values: Array, means: Array) -> None:
    """Fill `means` with the mean of each row's leaf. `values` is rows by variables."""
    for row in range(len(values)):
        node = 0
        while tree.variable[node] >= 0:
            node = tree.left[node] + (values[row, tree.variable[node]] > tree.value[node])
        means[row] = tree.value[node]
