"""CART trees, random forests and permutation importance, on top of the compiled kernels.

The methods are those of Breiman, Friedman, Olshen and Stone (1984) and Breiman (2001).
"""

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

# The nodes that one call of the grower has room for.
_BATCH_NODES = 2**17
# Enough to keep the processor busy, and few enough to stay in its cache.
_DETOURS_AT_ONCE = 1024
_RPART_MAX_DEPTH = 30


@dataclass(frozen=True)
class Trees:
    """A batch of a forest's trees, whose nodes share one set of arrays."""

    nodes: Nodes
    roots: Ints

    def vote(self, features: Features, votes: Ints, y_true: Ints | None = None) -> Array:
        """Add the trees' votes to `votes` (rows, classes).

        Given `y_true`, it returns the number of misclassified rows after each tree.
        """
        errors = np.empty(len(self.roots), np.int32)
        scratch = np.empty((3, features.rows), np.uint32)
        compared = np.zeros(features.rows, np.int64) if y_true is None else y_true
        walking.vote(
            self.nodes, self.roots, features.values, features.levels, votes, compared, errors, scratch
        )
        return errors[:0] if y_true is None else errors


class _Grower:
    """Holds the buffers in which trees on the same rows grow, `batch` trees at a time."""

    def __init__(self, features: Features, target: Ints, classes: int, trees: int) -> None:
        p, n = features.values.shape
        max_nodes = 2 * n + 1
        levels = int(features.levels.max()) + 1
        self.bins = binned(features, target, classes)
        self.forest_rules = Rules(
            variables_per_split=math.isqrt(p), min_split=2, min_leaf=1, max_depth=n, randomised=True
        )
        self.batch = max(1, min(trees, _BATCH_NODES // max_nodes))
        self.work = TreeBuffers(
            random=np.zeros(1, np.uint64),
            copies=np.empty(n, np.uint8),
            sample=np.empty(n + 1, np.uint64),
            variables=np.empty(p, np.uint64),
            span=np.empty((max_nodes, 3), np.int64),
            counts=np.empty((max_nodes + 2, classes), np.int64),
            exhausted=np.empty((max_nodes, _words(p)), np.uint64),
            moved=np.empty(classes, np.int64),
        )
        self._histogram = BinBuffers(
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
        capacity = self.batch * max_nodes
        self._nodes = Nodes(
            variable=np.empty(capacity, np.int32),
            # Zeros, since a node sets only one of these two, and a saved model must hold no stray memory.
            threshold=np.zeros(capacity),
            right_levels=np.zeros((capacity, _words(levels) if levels > 1 else 0), np.uint64),
            left=np.zeros(capacity, np.uint32),
            label=np.zeros(capacity, np.uint32),
        )

    def out_of_bag_buffers(self, trees: int) -> OutOfBag:
        p, n = self.bins.of_row.shape
        return OutOfBag(
            np.empty(trees, np.int64), np.empty((trees, n), np.uint32), np.empty((trees, p), np.uint32)
        )

    def grow(self, rules: Rules, seed: int, trees: range, out_of_bag: OutOfBag | None = None) -> Trees:
        """Grow the trees with these numbers, and fill `out_of_bag` if it is given."""
        roots = np.empty(len(trees), np.int64)
        out_of_bag = self.out_of_bag_buffers(0) if out_of_bag is None else out_of_bag
        used = grow_trees(
            self.bins,
            rules,
            self.work,
            self._histogram,
            self._by_level,
            self._nodes,
            out_of_bag,
            seed,
            trees.start,
            roots,
        )
        return Trees(Nodes(*(array[:used].copy() for array in self._nodes)), roots)

    def batches(self, trees: range) -> Iterator[range]:
        return (trees[start : start + self.batch] for start in range(0, len(trees), self.batch))


def _words(bits: int) -> int:
    """Return the number of 64-bit words that hold this many bits."""
    return (bits + 63) // 64


def grow_forest(features: Features, target: Ints, classes: int, seed: int, trees: range) -> Iterator[Trees]:
    """Yield, in batches, the trees with these numbers of the endless forest that `seed` defines."""
    grower = _Grower(features, target, classes, len(trees))
    for batch in grower.batches(trees):
        yield grower.grow(grower.forest_rules, seed, batch)


def permutation_importance(features: Features, target: Ints, classes: int, seed: int, trees: int) -> Floats:
    """Compute each variable's out-of-bag mean decrease in accuracy (Breiman 2001).

    It is divided by its standard error where that is not zero.
    """
    grower = _Grower(features, target, classes, trees)
    p = features.variables
    capacity = _DETOURS_AT_ONCE + p
    node, row, variable = np.empty((3, capacity), np.uint32)
    detours = Detours(node, row, variable, value=np.empty(capacity), last_row=np.empty(p, np.int64))
    losses = np.empty((trees, p))
    for batch in grower.batches(range(trees)):
        out_of_bag = grower.out_of_bag_buffers(len(batch))
        errors_added = np.zeros((len(batch), p), np.int64)
        grown = grower.grow(grower.forest_rules, seed, batch, out_of_bag)
        walking.count_permutation_losses(
            grown.nodes,
            grown.roots,
            out_of_bag,
            features.values,
            features.levels,
            grower.bins.target,
            detours,
            errors_added,
        )
        losses[batch.start : batch.stop] = errors_added / np.maximum(out_of_bag.sizes, 1)[:, None]
    standard_error = losses.std(axis=0) / math.sqrt(trees)
    return np.asarray(losses.mean(axis=0) / np.where(standard_error > 0, standard_error, 1.0))


@dataclass(frozen=True)
class Tree:
    """A single CART tree, as R's rpart grows it."""

    nodes: Nodes
    # Training rows by node and class.
    counts: Ints

    @classmethod
    def grow(cls, features: Features, target: Ints, classes: int, min_split: int) -> Tree:
        grower = _Grower(features, target, classes, trees=1)
        min_leaf = max(1, round(min_split / 3))
        rules = Rules(features.variables, min_split, min_leaf, _RPART_MAX_DEPTH, randomised=False)
        nodes = grower.grow(rules, 0, range(1)).nodes
        return cls(nodes, grower.work.counts[: len(nodes.label)].copy())

    def pruned(self, cp: float) -> Tree:
        """Apply cost-complexity pruning.

        The result is the smallest subtree that minimises errors + splits * cp * the root's errors.
        """
        cost = (self.counts.sum(axis=1) - self.counts.max(axis=1)).astype(float).tolist()
        penalty = cp * cost[0]
        variable = self.nodes.variable.copy()
        left = self.nodes.left.tolist()
        for node in np.flatnonzero(variable != LEAF)[::-1].tolist():
            split_cost = cost[left[node]] + cost[left[node] + 1] + penalty
            if split_cost < cost[node] - 1e-9:
                cost[node] = split_cost
            else:
                variable[node] = LEAF
        return Tree(self.nodes._replace(variable=variable), self.counts)

    def leaf_counts(self, features: Features) -> Ints:
        """Return, for each row, the training rows of each class in its leaf."""
        leaves, active = np.empty((2, features.rows), np.uint32)
        walking.descend(self.nodes, features.values, features.levels, 0, leaves, active)
        return self.counts[leaves]
