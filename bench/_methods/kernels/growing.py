"""Single trees, forests and out-of-bag importance, on top of the compiled kernels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._methods.features import Features
from bench._methods.kernels import walking
from bench._methods.kernels.binning import binned
from bench._methods.kernels.tree_arrays import (
    LEAF,
    BinBuffers,
    Detours,
    LevelBuffers,
    Nodes,
    OutOfBag,
    Rules,
    TreeBuffers,
)
from bench._methods.kernels.trees import grow_trees

# Room for nodes in one call of the grower.
_BATCH_NODES = 2**17
# Enough to keep the processor busy, and few enough to stay in its cache.
_DETOURS_AT_ONCE = 1024
_RPART_DEEPEST = 30


@dataclass(frozen=True)
class Trees:
    nodes: Nodes
    roots: Ints

    def vote(self, features: Features, votes: Ints, truth: Ints | None = None) -> Array:
        """Add to `votes` (rows, classes). Given the truth, return the wrong rows after each tree."""
        errors, scratch = np.empty(len(self.roots), np.int32), np.empty((3, features.rows), np.uint32)
        compared = np.zeros(features.rows, np.int64) if truth is None else truth
        walking.vote(
            self.nodes, self.roots, features.values, features.levels, votes, compared, errors, scratch
        )
        return errors[:0] if truth is None else errors


class _Grower:
    """The memory in which trees on the same rows grow, `batch` at a time."""

    def __init__(self, features: Features, target: Ints, classes: int, trees: int) -> None:
        p, n = features.values.shape
        most_nodes, levels = 2 * n + 1, int(features.levels.max()) + 1
        self.bins = binned(features, target, classes)
        self.forest_rules = Rules(math.isqrt(p), 2, 1, n, True)
        self.batch = max(1, min(trees, _BATCH_NODES // most_nodes))
        self.work = TreeBuffers(
            random=np.zeros(1, np.uint64),
            copies=np.empty(n, np.uint8),
            sample=np.empty(n + 1, np.uint64),
            variables=np.empty(p, np.uint64),
            span=np.empty((most_nodes, 3), np.int64),
            counts=np.empty((most_nodes + 2, classes), np.int64),
            spent=np.empty((most_nodes, _words(p)), np.uint64),
            moved=np.empty(classes, np.int64),
        )
        self._hit = BinBuffers(
            rows=np.zeros(max(n, 2 * classes), np.uint32),
            bits=np.zeros(_words(n), np.uint64),
            summaries=np.zeros(_words(_words(n)), np.uint64),
        )
        self._by_level = LevelBuffers(
            table=np.empty((levels, classes + 1), np.int64),
            present=np.empty(levels, np.int64),
            share=np.empty(levels),
            side=np.zeros(levels, np.int64),
        )
        room = self.batch * most_nodes
        self._room = Nodes(
            variable=np.empty(room, np.int32),
            # Zeros, since a node sets only one of these two, and a saved model must hold no stray memory.
            threshold=np.zeros(room),
            right_levels=np.zeros((room, _words(levels) if levels > 1 else 0), np.uint64),
            left=np.zeros(room, np.uint32),
            label=np.zeros(room, np.uint32),
        )

    def out_of_bag(self, trees: int) -> OutOfBag:
        p, n = self.bins.of_row.shape
        return OutOfBag(
            np.empty(trees, np.int64), np.empty((trees, n), np.uint32), np.empty((trees, p), np.uint32)
        )

    def grow(self, rules: Rules, seed: int, trees: range, left_out: OutOfBag | None = None) -> Trees:
        roots = np.empty(len(trees), np.int64)
        left_out = self.out_of_bag(0) if left_out is None else left_out
        used = grow_trees(
            self.bins,
            rules,
            self.work,
            self._hit,
            self._by_level,
            self._room,
            left_out,
            seed,
            trees.start,
            roots,
        )
        return Trees(Nodes(*(array[:used].copy() for array in self._room)), roots)

    def batches(self, trees: range) -> Iterator[range]:
        return (trees[start : start + self.batch] for start in range(0, len(trees), self.batch))


def _words(bits: int) -> int:
    return (bits + 63) // 64


def grow_forest(features: Features, target: Ints, classes: int, seed: int, trees: range) -> Iterator[Trees]:
    """The given stretch of the endless forest that `seed` defines, in batches."""
    grower = _Grower(features, target, classes, len(trees))
    for batch in grower.batches(trees):
        yield grower.grow(grower.forest_rules, seed, batch)


def permutation_importance(features: Features, target: Ints, classes: int, seed: int, trees: int) -> Floats:
    """Out-of-bag mean decrease in accuracy, divided by its standard error where that is not zero."""
    grower, p = _Grower(features, target, classes, trees), features.variables
    room = _DETOURS_AT_ONCE + p
    node, row, variable = np.empty((3, room), np.uint32)
    detours = Detours(node, row, variable, value=np.empty(room), last_row=np.empty(p, np.int64))
    losses = np.empty((trees, p))
    for batch in grower.batches(range(trees)):
        left_out, lost = grower.out_of_bag(len(batch)), np.zeros((len(batch), p), np.int64)
        grown = grower.grow(grower.forest_rules, seed, batch, left_out)
        walking.count_permutation_losses(
            grown.nodes,
            grown.roots,
            left_out,
            features.values,
            features.levels,
            grower.bins.target,
            detours,
            lost,
        )
        losses[batch.start : batch.stop] = lost / np.maximum(left_out.sizes, 1)[:, None]
    standard_error = losses.std(axis=0) / math.sqrt(trees)
    return np.asarray(losses.mean(axis=0) / np.where(standard_error > 0, standard_error, 1.0))


@dataclass(frozen=True)
class Tree:
    nodes: Nodes
    # Training rows by node and class.
    counts: Ints

    @classmethod
    def grow(cls, features: Features, target: Ints, classes: int, smallest_split: int) -> Tree:
        grower = _Grower(features, target, classes, trees=1)
        smallest_leaf = max(1, round(smallest_split / 3))
        rules = Rules(features.variables, smallest_split, smallest_leaf, _RPART_DEEPEST, False)
        nodes = grower.grow(rules, 0, range(1)).nodes
        return cls(nodes, grower.work.counts[: len(nodes.label)].copy())

    def pruned(self, cp: float) -> Tree:
        """The smallest subtree that minimises wrong rows + splits * cp * the root's wrong rows."""
        cost = (self.counts.sum(axis=1) - self.counts.max(axis=1)).astype(float).tolist()
        price = cp * cost[0]
        variable, left = self.nodes.variable.copy(), self.nodes.left.tolist()
        for node in np.flatnonzero(variable != LEAF)[::-1].tolist():
            split_cost = cost[left[node]] + cost[left[node] + 1] + price
            if split_cost < cost[node] - 1e-9:
                cost[node] = split_cost
            else:
                variable[node] = LEAF
        return Tree(self.nodes._replace(variable=variable), self.counts)

    def leaf_counts(self, features: Features) -> Ints:
        leaves, active = np.empty((2, features.rows), np.uint32)
        walking.descend(self.nodes, features.values, features.levels, 0, leaves, active)
        return self.counts[leaves]
