"""A random forest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._methods.bounds import require_between
from bench._methods.features import Features
from bench._methods.kernels.growing import grow_forest
from bench._methods.learners.base import Learner
from bench._methods.learners.estimators import Classifier
from bench._methods.learners.model import Fold, Validation, fit_small_example
from bench._methods.learners.regression_forest import RegressionForest
from bench._methods.metrics.of_labels import ERROR
from bench._methods.ranges import Range
from bench._methods.standalone import integer_seed
from bench._methods.tuners.compass import quick_tuning

# The paper's largest forest. The cache counts a tally's memory once, so it starts with this much room.
_TALLY_CAPACITY = 2000
_TREES_PER_BLOCK = 50


@dataclass
class _Tally:
    """The votes of a forest's first `trees` trees, and the misclassified rows after each of them."""

    votes: Ints
    errors: Array
    trees: int = 0


class RandomForest(Classifier):
    """Breiman's forest, as randomForest::randomForest.

    `ntree` full trees on bootstrap samples try floor(sqrt(p)) variables a split, with subset splits
    on categories. The majority wins, and probabilities are shares of the vote.
    """

    def __init__(self, ntree: int = 500, random_state: Any = None) -> None:
        self.ntree = ntree
        self.random_state = random_state

    def _check_parameters(self) -> None:
        require_between("ntree", self.ntree, 1, integer=True)

    def _fit(self, features: Features, target: Ints, classes: int, weights: Floats | None = None) -> None:
        seed = integer_seed(self.random_state)
        self._classes = classes
        self._batches = list(grow_forest(features, target, classes, seed, range(self.ntree)))

    def _output(self, features: Features) -> Floats:
        votes = np.zeros((features.rows, self._classes), np.int64)
        for trees in self._batches:
            trees.vote(features, votes)
        return votes / self.ntree

    def _validate(self, fold: Fold) -> Validation:
        """Score a prefix of one cached forest, since a smaller forest is the start of a larger one."""
        seed = integer_seed(self.random_state)
        if fold.metric is ERROR and fold.validation_weights is None:
            return Validation(self._error_count(fold, seed) / len(fold.y_true))
        votes = np.zeros((fold.validation.rows, fold.class_count), np.int64)
        for first in range(0, self.ntree, _TREES_PER_BLOCK):
            block = range(first, min(first + _TREES_PER_BLOCK, self.ntree))
            votes += fold.shared.get((seed, block), partial(_votes, fold, seed, block))
        if fold.metric.needs == "labels":
            return fold.score_labels(votes.argmax(axis=1))
        return fold.score_output(votes / self.ntree)

    def _error_count(self, fold: Fold, seed: int) -> int:
        """Count the misclassified validation rows.

        A count for each ntree takes far less memory than votes.
        """
        tally = fold.shared.get(
            seed,
            lambda: _Tally(
                np.zeros((fold.validation.rows, fold.class_count), np.int64),
                np.empty(_TALLY_CAPACITY, np.int32),
            ),
        )
        if tally.trees < self.ntree:
            y_true = fold.validation_target
            tally.errors = np.resize(tally.errors, max(self.ntree, len(tally.errors)))
            for trees in grow_forest(
                fold.train, fold.target, fold.class_count, seed, range(tally.trees, self.ntree)
            ):
                errors = trees.vote(fold.validation, tally.votes, y_true)
                tally.errors[tally.trees : tally.trees + len(errors)] = errors
                tally.trees += len(errors)
        return int(tally.errors[self.ntree - 1])


def _votes(fold: Fold, seed: int, block: range) -> Ints:
    votes = np.zeros((fold.validation.rows, fold.class_count), np.int64)
    for trees in grow_forest(fold.train, fold.target, fold.class_count, seed, block):
        trees.vote(fold.validation, votes)
    return votes


_AS_IN_THE_PAPER = Learner(
    id="bench.learners.RandomForest",
    revision=1,
    libraries=("numba",),
    estimator="bench.learners.RandomForest",
    space={"ntree": Range(low=100, high=2000)},
    free_parameters=("ntree",),
    fit_seconds=lambda shape, parameters: 2e-4 + parameters.get("ntree", 500) * shape.tree_seconds,
    warm_up=lambda: fit_small_example(RandomForest(2, 0)),
)
METHOD = replace(
    _AS_IN_THE_PAPER, preset=replace(_AS_IN_THE_PAPER, fixed={"ntree": 500}, space={})
).with_regressor(
    f"{RegressionForest.__module__}.RegressionForest",
    space={"mtry": Range(low=0.1, high=1.0)},
    initial_values={"mtry": 0.55},
    natural_limits={"mtry": (1.0,)},
    free_parameters=(),
    tuning=quick_tuning(3),
    warm_up=lambda: RegressionForest(1).fit([[0], [1]], [0, 1]).predict([[0]]),
)
