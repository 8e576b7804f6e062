"""Compiled loops that send rows down grown trees. `values` is variables by rows.

Many rows take one step at a time, so that the processor overlaps their waits for memory.
"""

# The kernel files that this one imports have the digest 9172ecf3: see `compiled`.

from __future__ import annotations

from typing import Any

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import borrowing, subroutine
from bench._methods.kernels.primitives import u64
from bench._methods.kernels.tree_arrays import LEAF, Detours, Nodes, OutOfBag


@subroutine
def _goes_right(nodes: Nodes, at: Any, value: float, levels: int) -> Any:
    if levels:
        level = u64(np.int64(value))
        return nodes.right_levels[at, level >> u64(6)] >> (level & u64(63)) & u64(1)
    return u64(value > nodes.threshold[at])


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
            at = u64(leaves[row])
            variable = u64(nodes.variable[at])
            at = nodes.left[at] + _goes_right(nodes, at, values[variable, row], levels[variable])
            leaves[row], active[kept] = at, row
            kept += u64(nodes.variable[at] != LEAF)
        remaining = kept


@borrowing
def vote(
    nodes: Nodes,
    roots: Array,
    values: Array,
    levels: Array,
    votes: Array,
    truth: Array,
    errors: Array,
    scratch: Array,
) -> None:
    """Add the votes, and fill `errors` with the wrong rows after each tree. `scratch` is (3, rows)."""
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
            label, ahead = nodes.label[leaves[row]], leader[row]
            votes[row, label] += 1
            # The first class wins a tie, as in argmax.
            if votes[row, label] + (label < ahead) > votes[row, ahead]:
                leader[row] = label
            wrong += leader[row] != truth[row]
        errors[tree] = wrong


@subroutine
def _finish_detours(
    nodes: Nodes, values: Array, levels: Array, target: Array, detours: Detours, waiting: Any, lost: Array
) -> None:
    """Walk the first `waiting` detours to their leaves. One that ends in the right class is no loss."""
    while waiting:
        kept = u64(0)
        for index in range(waiting):
            at, permuted = u64(detours.node[index]), detours.variable[index]
            row, borrowed = detours.row[index], detours.value[index]
            arrived = nodes.variable[at] == LEAF
            lost[permuted] -= arrived & (nodes.label[at] == target[row])
            split = u64(max(nodes.variable[at], 0))
            own = values[split, row]
            value = borrowed if split == permuted else own
            way = _goes_right(nodes, at, value, 0 if arrived else levels[split])
            detours.node[kept], detours.variable[kept] = nodes.left[at] + way, permuted
            detours.row[kept], detours.value[kept] = row, borrowed
            kept += u64(not arrived)
        waiting = kept


@borrowing
def count_permutation_losses(
    nodes: Nodes,
    roots: Array,
    left_out: OutOfBag,
    values: Array,
    levels: Array,
    target: Array,
    detours: Detours,
    lost: Array,
) -> None:
    """Add to `lost` (trees, p) the right out-of-bag predictions that permuting each variable costs.

    A row's prediction can change only from the first node where the borrowed value turns the other
    way, so only those detours are walked.
    """
    p = len(levels)
    for tree in range(len(roots)):
        bag, size, offsets = left_out.rows[tree], u64(left_out.sizes[tree]), left_out.offsets[tree]
        if size < 2:
            continue
        for variable in range(p):
            detours.last_row[variable] = -1
        waiting = u64(0)
        for index in range(left_out.sizes[tree]):
            row, at, first_detour = bag[index], u64(roots[tree]), waiting
            while nodes.variable[at] != LEAF:
                split = u64(nodes.variable[at])
                lender = u64(index) + offsets[split]
                # Past the end of the bag, start again: an unsigned difference below zero is huge.
                borrowed = values[split, bag[min(lender, lender - size)]]
                own_way = _goes_right(nodes, at, values[split, row], levels[split])
                other_way = _goes_right(nodes, at, borrowed, levels[split])
                turns = (own_way != other_way) & (detours.last_row[split] != row)
                detours.last_row[split] = row if turns else detours.last_row[split]
                detours.node[waiting], detours.variable[waiting] = nodes.left[at] + other_way, split
                detours.row[waiting], detours.value[waiting] = row, borrowed
                waiting += u64(turns)
                at = nodes.left[at] + own_way
            if nodes.label[at] == target[row]:
                for detour in range(first_detour, waiting):
                    lost[tree, detours.variable[detour]] += 1
            # The next row can add a detour for each variable.
            if u64(index + 1) == size or waiting >= u64(len(detours.node) - p):
                _finish_detours(nodes, values, levels, target, detours, waiting, lost[tree])
                waiting = u64(0)
