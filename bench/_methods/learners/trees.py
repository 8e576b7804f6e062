"""A pruned tree and a random forest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._methods.bounds import require_between
from bench._methods.cache import Scope
from bench._methods.features import Features
from bench._methods.kernels.growing import Tree, grow_forest
from bench._methods.learners.model import Learner
from bench._methods.standalone import integer_seed

# The paper's largest forest: the cache counts a tally's memory once, so it starts with this much room.
_USUAL_MOST_TREES = 2000


class RPart(Learner):
    """A CART tree, as rpart::rpart: Gini's index, and subset splits on categories.

    A node of fewer than `minsplit` rows is not split, and no leaf has fewer than round(minsplit / 3).
    A split stays only if it saves `cp` times the root's misclassified rows.
    """

    def __init__(self, cp: float = 0.01, minsplit: int = 20) -> None:
        self.cp = cp
        self.minsplit = minsplit

    def _check_parameters(self) -> None:
        require_between("cp", self.cp, 0)
        require_between("minsplit", self.minsplit, 1, integer=True)

    def _fit(self, features: Features, target: Ints, classes: int) -> None:
        self._tree = Tree.grow(features, target, classes, int(self.minsplit)).pruned(self.cp)

    def _probabilities(self, features: Features) -> Floats:
        counts = self._tree.leaf_counts(features)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def _count_errors(
        self, train: Features, target: Ints, classes: int, test: Features, truth: Ints, shared: Scope
    ) -> int:
        grown = shared.get(self.minsplit, lambda: Tree.grow(train, target, classes, int(self.minsplit)))
        return int(np.count_nonzero(grown.pruned(self.cp).leaf_counts(test).argmax(axis=1) != truth))


@dataclass
class _Tally:
    """The votes of a forest's first `trees` trees, and the wrong rows after each of them."""

    votes: Ints
    errors: Array
    trees: int = 0


class RandomForest(Learner):
    """Breiman's forest, as randomForest::randomForest.

    `ntree` full trees on bootstrap samples try floor(sqrt(p)) variables a split, with subset splits
    on categories. The majority wins, and probabilities are shares of the vote.
    """

    def __init__(self, ntree: int = 500, random_state: Any = None) -> None:
        self.ntree = ntree
        self.random_state = random_state

    def _check_parameters(self) -> None:
        require_between("ntree", self.ntree, 1, integer=True)

    def _fit(self, features: Features, target: Ints, classes: int) -> None:
        seed = integer_seed(self.random_state)
        self._classes = classes
        self._batches = list(grow_forest(features, target, classes, seed, range(self.ntree)))

    def _probabilities(self, features: Features) -> Floats:
        votes = np.zeros((features.rows, self._classes), np.int64)
        for trees in self._batches:
            trees.vote(features, votes)
        return votes / self.ntree

    def _count_errors(
        self, train: Features, target: Ints, classes: int, test: Features, truth: Ints, shared: Scope
    ) -> int:
        seed = integer_seed(self.random_state)
        tally = shared.get(
            seed,
            lambda: _Tally(np.zeros((test.rows, classes), np.int64), np.empty(_USUAL_MOST_TREES, np.int32)),
        )
        if tally.trees < self.ntree:
            tally.errors = np.resize(tally.errors, max(self.ntree, len(tally.errors)))
            for trees in grow_forest(train, target, classes, seed, range(tally.trees, self.ntree)):
                errors = trees.vote(test, tally.votes, truth)
                tally.errors[tally.trees : tally.trees + len(errors)] = errors
                tally.trees += len(errors)
        return int(tally.errors[self.ntree - 1])
