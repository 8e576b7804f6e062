"""Single trees, forests and out-of-bag importance, on top of the compiled kernels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._methods.features import Features
from bench._methods.kernels import trees as kernels
from bench._methods.kernels.trees import LEAF, Buffers, Nodes, Rules, SortedRows

# Room for nodes in one call of the grower.
_BATCH_NODES = 2**17
_RPART_DEEPEST = 30


class _Grower:
    def __init__(self, features: Features, target: Ints, classes: int) -> None:
        p, n = features.values.shape
        order = np.argsort(features.values, axis=1, kind="stable").astype(np.uint32)
        position = np.empty_like(order)
        np.put_along_axis(position, order, np.arange(n, dtype=np.uint32)[None], axis=1)
        ascending = np.take_along_axis(features.values, order, axis=1)
        self.data = SortedRows(
            features.values, features.levels, order, position, ascending, target.astype(np.uint32), classes
        )
        self.nodes_per_tree = 2 * n + 1
        self.forest_rules = Rules(math.isqrt(p), 2, 1, n, True)
        levels = int(features.levels.max()) + 1
        self._level_words = (levels + 63) // 64 if levels > 1 else 0
        self.work = Buffers(
            random=np.zeros(1, np.uint64),
            weight=np.empty(n, np.int64),
            rows=np.empty(n + 1, np.uint32),
            # Blocks of words are a power of two long, so the last one can overhang.
            bits=np.zeros(n // 32 + 2, np.uint64),
            span=np.empty((self.nodes_per_tree, 3), np.int64),
            counts=np.empty((self.nodes_per_tree, classes), np.int64),
            moved=np.empty(classes, np.int64),
            variables=np.empty(p, np.int64),
            table=np.empty((levels, classes + 1), np.int64),
            present=np.empty(levels, np.int64),
            share=np.empty(levels),
            side=np.zeros(levels, np.int64),
        )

    def room_for(self, trees: int) -> Nodes:
        size = trees * self.nodes_per_tree
        return Nodes(
            np.empty(size, np.int32),
            np.empty(size),
            np.empty((size, self._level_words), np.uint64),
            np.empty(size, np.uint32),
            np.empty(size, np.uint32),
        )

    def grow(self, rules: Rules, room: Nodes, seed: int, first: int, count: int) -> Trees:
        roots = np.empty(count, np.int64)
        used = kernels.grow_trees(self.data, rules, self.work, room, seed, first, roots)
        return Trees(Nodes(*(array[:used].copy() for array in room)), roots)


@dataclass(frozen=True)
class Trees:
    nodes: Nodes
    roots: Ints

    def vote(self, features: Features, votes: Ints, truth: Ints | None = None) -> Array:
        """Add to `votes` (rows, classes). Given the truth, return the wrong rows after each tree."""
        errors = np.empty(0 if truth is None else len(self.roots), np.int32)
        truth = np.zeros(features.rows, np.int64) if truth is None else truth
        kernels.vote(self.nodes, self.roots, features.values, features.levels, votes, truth, errors)
        return errors


def grow_forest(features: Features, target: Ints, classes: int, seed: int, trees: range) -> Iterator[Trees]:
    """The given stretch of the endless forest that `seed` defines, in batches."""
    grower = _Grower(features, target, classes)
    batch = max(1, _BATCH_NODES // grower.nodes_per_tree)
    room = grower.room_for(batch)
    for first in trees[::batch]:
        yield grower.grow(grower.forest_rules, room, seed, first, min(batch, trees.stop - first))


def permutation_importance(features: Features, target: Ints, classes: int, seed: int, trees: int) -> Floats:
    """Out-of-bag mean decrease in accuracy, divided by its standard error where that is not zero."""
    grower = _Grower(features, target, classes)
    losses = np.zeros((trees, features.variables))
    kernels.permutation_losses(
        grower.data, grower.forest_rules, grower.work, grower.room_for(1), seed, losses
    )
    standard_error = losses.std(axis=0) / math.sqrt(trees)
    return np.asarray(losses.mean(axis=0) / np.where(standard_error > 0, standard_error, 1.0))


@dataclass(frozen=True)
class Tree:
    nodes: Nodes
    # Training rows by node and class.
    counts: Ints

    @classmethod
    def grow(cls, features: Features, target: Ints, classes: int, smallest_split: int) -> Tree:
        grower = _Grower(features, target, classes)
        smallest_leaf = max(1, round(smallest_split / 3))
        rules = Rules(features.variables, smallest_split, smallest_leaf, _RPART_DEEPEST, False)
        nodes = grower.grow(rules, grower.room_for(1), 0, 0, 1).nodes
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
        kernels.descend(self.nodes, features.values, features.levels, 0, leaves, active)
        return self.counts[leaves]
