"""Compiled prediction, voting and permutation importance (Breiman 2001) for grown trees.

`values` is variables by rows. Many rows take one step at a time, so that the processor overlaps their waits
for memory.
"""

# The kernel files that this one imports have the digest 04555822: see `compiled`.

from __future__ import annotations

from typing import Any

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import borrowing, subroutine
from bench._methods.kernels.primitives import u64
from bench._methods.kernels.tree_arrays import LEAF, Detours, Nodes, OutOfBag


@subroutine
def _goes_right(nodes: Nodes, node: Any, value: float, levels: int) -> Any:
    """Return 1 if a value goes to the node's right child, and otherwise 0."""
    if levels:
        level = u64(np.int64(value))
        return nodes.right_levels[node, level >> u64(6)] >> (level & u64(63)) & u64(1)
    return u64(value > nodes.threshold[node])


@borrowing
def descend(nodes: Nodes, values: Array, levels: Array, root: int, leaves: Array, active: Array) -> None:
    """Fill `leaves` with every row's leaf. `active` is scratch of the same size."""
    for row in range(len(leaves)):
        leaves[row], active[row] = root, row
    remaining = u64(len(leaves) if nodes.variable[root] != LEAF else 0)
    while remaining:
        kept = u64(0)
        for index in range(remaining):
            row = active[index]
            node = u64(leaves[row])
            variable = u64(nodes.variable[node])
            node = nodes.left[node] + _goes_right(nodes, node, values[variable, row], levels[variable])
            leaves[row], active[kept] = node, row
            kept += u64(nodes.variable[node] != LEAF)
        remaining = kept


@borrowing
def vote(
    nodes: Nodes,
    roots: Array,
    values: Array,
    levels: Array,
    votes: Array,
    y_true: Array,
    errors: Array,
    scratch: Array,
) -> None:
    """Add the trees' votes, and fill `errors` with the misclassified rows after each tree.

    `scratch` is (3, rows).
    """
    rows, classes = votes.shape
    leaves, active, leader = scratch[0], scratch[1], scratch[2]
    for row in range(rows):
        leader[row] = 0
        for label in range(classes):
            if votes[row, label] > votes[row, leader[row]]:
                leader[row] = label
    for tree in range(len(roots)):
        descend(nodes, values, levels, roots[tree], leaves, active)
        wrong = 0
        for row in range(rows):
            label, leading = nodes.label[leaves[row]], leader[row]
            votes[row, label] += 1
            # The first class wins a tie, as in argmax.
            if votes[row, label] + (label < leading) > votes[row, leading]:
                leader[row] = label
            wrong += leader[row] != y_true[row]
        errors[tree] = wrong


@subroutine
def _finish_detours(
    nodes: Nodes,
    values: Array,
    levels: Array,
    target: Array,
    detours: Detours,
    waiting: Any,
    errors_added: Array,
) -> None:
    """Walk the first `waiting` detours to their leaves. One that ends in the right class cancels an error."""
    while waiting:
        kept = u64(0)
        for index in range(waiting):
            node, permuted = u64(detours.node[index]), detours.variable[index]
            row, permuted_value = detours.row[index], detours.value[index]
            arrived = nodes.variable[node] == LEAF
            errors_added[permuted] -= arrived & (nodes.label[node] == target[row])
            split = u64(max(nodes.variable[node], 0))
            original = values[split, row]
            value = permuted_value if split == permuted else original
            way = _goes_right(nodes, node, value, 0 if arrived else levels[split])
            detours.node[kept], detours.variable[kept] = nodes.left[node] + way, permuted
            detours.row[kept], detours.value[kept] = row, permuted_value
            kept += u64(not arrived)
        waiting = kept


@borrowing
def count_permutation_losses(
    nodes: Nodes,
    roots: Array,
    out_of_bag: OutOfBag,
    values: Array,
    levels: Array,
    target: Array,
    detours: Detours,
    errors_added: Array,
) -> None:
    """Add to `errors_added` (trees, p) the out-of-bag errors that permuting each variable adds.

    A row's prediction can change only from the first node where the permuted value turns the other way, so
    only those detours are walked.
    """
    p = len(levels)
    for tree in range(len(roots)):
        bag, size, offsets = out_of_bag.rows[tree], u64(out_of_bag.sizes[tree]), out_of_bag.offsets[tree]
        if size < 2:
            continue
        for variable in range(p):
            detours.last_row[variable] = -1
        waiting = u64(0)
        for index in range(out_of_bag.sizes[tree]):
            row = bag[index]
            node = u64(roots[tree])
            first_detour = waiting
            while nodes.variable[node] != LEAF:
                split = u64(nodes.variable[node])
                donor = u64(index) + offsets[split]
                # Past the end of the bag, start again: an unsigned difference below zero is huge.
                permuted_value = values[split, bag[min(donor, donor - size)]]
                original_way = _goes_right(nodes, node, values[split, row], levels[split])
                permuted_way = _goes_right(nodes, node, permuted_value, levels[split])
                turns = (original_way != permuted_way) & (detours.last_row[split] != row)
                detours.last_row[split] = row if turns else detours.last_row[split]
                detours.node[waiting], detours.variable[waiting] = nodes.left[node] + permuted_way, split
                detours.row[waiting], detours.value[waiting] = row, permuted_value
                waiting += u64(turns)
                node = nodes.left[node] + original_way
            if nodes.label[node] == target[row]:
                for detour in range(first_detour, waiting):
                    errors_added[tree, detours.variable[detour]] += 1
            # The next row can add a detour for each variable.
            if u64(index + 1) == size or waiting >= u64(len(detours.node) - p):
                _finish_detours(nodes, values, levels, target, detours, waiting, errors_added[tree])
                waiting = u64(0)
