"""Growing and applying extremely randomised trees (Geurts and others 2006), for several outcomes at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import vectorised


class Tree(NamedTuple):
    """The arrays of a tree's nodes, and of its leaves. Node 0 is the root."""

    column: Array  # -1 for a leaf
    threshold: Array  # a row goes right above it, or in a category if it is that level
    left: Array  # the right child follows the left one; for a leaf, its row in `means`
    means: Array  # (leaves, outcomes)


@vectorised
def grow(
    values: Array,
    is_category: Array,
    outcomes: Array,
    weights: Array,
    candidates: Array,
    columns_per_split: int,
    min_leaf: int,
    seed: int,
    tree: Tree,
) -> tuple[int, int]:
    """Grow `tree` by the squared error, and return its numbers of nodes and leaves.

    `values` is columns by rows, and `outcomes` outcomes by rows. A split draws its columns from `candidates`,
    where a column may stand several times.
    """
    rows, columns = np.flatnonzero(weights), candidates.copy()
    # A node's rows are gathered into these, so that the sums over them run on vectors.
    node_values, node_weights = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    residuals = np.empty((len(outcomes), len(rows)), np.float32)
    spans = np.empty((len(tree.left), 2), np.int64)
    spans[0, 0], spans[0, 1] = 0, len(rows)
    node, nodes, leaves = 0, 1, 0
    while node < nodes:
        start, size = spans[node, 0], spans[node, 1] - spans[node, 0]
        own = rows[start : start + size]
        total_weight = spread = 0.0
        for index in range(size):
            node_weights[index] = weights[own[index]]
            total_weight += node_weights[index]
        for outcome in range(len(outcomes)):
            total = 0.0
            for index in range(size):
                residuals[outcome, index] = outcomes[outcome, own[index]]
                total += np.float64(node_weights[index]) * residuals[outcome, index]
            mean = tree.means[leaves, outcome] = np.float32(total / total_weight)
            for index in range(size):
                residuals[outcome, index] = node_weights[index] * (residuals[outcome, index] - mean)
                spread += abs(residuals[outcome, index])

        best_gain, chosen, best_threshold, tried = -1.0, -1, np.float32(0), 0
        for draw in range(len(columns) if size >= 2 * min_leaf and spread > 1e-6 else 0):
            # A Fisher-Yates shuffle of the columns, by a linear congruential generator.
            seed = (seed * 1103515245 + 12345) % 2**31
            other = draw + (seed >> 8) % (len(columns) - draw)
            columns[draw], columns[other] = columns[other], columns[draw]
            column = columns[draw]
            lowest = highest = values[column, own[0]]
            for index in range(size):
                value = node_values[index] = values[column, own[index]]
                lowest, highest = min(lowest, value), max(highest, value)
            if lowest == highest:
                continue
            seed = (seed * 1103515245 + 12345) % 2**31
            # The rows that go right are those in (above, up_to].
            if is_category[column]:
                threshold = up_to = node_values[(seed >> 8) % size]
                above = up_to - np.float32(0.5)
            else:
                threshold = above = lowest + (highest - lowest) * np.float32((seed >> 8) / 2**23)
                up_to = highest
            right_rows, right_weight, gain = 0, np.float32(0), 0.0
            for index in range(size):
                goes_right = (node_values[index] > above) & (node_values[index] <= up_to)
                right_rows += goes_right
                right_weight += node_weights[index] * np.float32(goes_right)
            if min(right_rows, size - right_rows) >= min_leaf:
                for outcome in range(len(outcomes)):
                    right = np.float32(0)
                    for index in range(size):
                        goes_right = (node_values[index] > above) & (node_values[index] <= up_to)
                        right += residuals[outcome, index] * np.float32(goes_right)
                    gain += float(right * right)
                gain /= max(float(right_weight * (total_weight - right_weight)), 1e-20)
                if gain > best_gain:
                    best_gain, chosen, best_threshold = gain, column, threshold
            tried += 1
            if tried >= columns_per_split and chosen >= 0:
                break

        tree.column[node], tree.threshold[node] = chosen, best_threshold
        if chosen < 0:
            tree.left[node] = leaves
            leaves += 1
        else:
            middle = 0
            for index in range(size):
                value = values[chosen, own[index]]
                own[index], own[middle] = own[middle], own[index]
                middle += value != best_threshold if is_category[chosen] else value <= best_threshold
            spans[nodes, 0], spans[nodes, 1] = start, start + middle
            spans[nodes + 1, 0], spans[nodes + 1, 1] = start + middle, start + size
            tree.left[node] = nodes
            nodes += 2
        node += 1
    return nodes, leaves


@vectorised
def add_leaves(tree: Tree, is_category: Array, values: Array, totals: Array) -> None:
    """Add the means of each row's leaf to `totals`. `values` is rows by columns."""
    for row in range(len(values)):
        node = 0
        while tree.column[node] >= 0:
            value, threshold = values[row, tree.column[node]], tree.threshold[node]
            node = tree.left[node] + (
                value == threshold if is_category[tree.column[node]] else value > threshold
            )
        for outcome in range(totals.shape[1]):
            totals[row, outcome] += tree.means[tree.left[node], outcome]
