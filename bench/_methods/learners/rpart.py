"""A pruned tree."""

from __future__ import annotations

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.bounds import require_between
from bench._methods.features import Features
from bench._methods.kernels.growing import Tree
from bench._methods.learners.base import Learner
from bench._methods.learners.estimators import Classifier
from bench._methods.learners.model import Fold, Validation, fit_small_example
from bench._methods.ranges import Range


class RPart(Classifier):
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

    def _fit(self, features: Features, target: Ints, classes: int, weights: Floats | None = None) -> None:
        self._tree = Tree.grow(features, target, classes, int(self.minsplit)).pruned(self.cp)

    def _output(self, features: Features) -> Floats:
        counts = self._tree.leaf_counts(features)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def _predict(self, features: Features) -> Ints:
        return np.asarray(self._tree.leaf_counts(features).argmax(axis=1))

    def _validate(self, fold: Fold) -> Validation:
        """Prune one cached tree, which serves every cp."""
        minsplit = int(self.minsplit)
        grown = fold.shared.get(
            minsplit, lambda: Tree.grow(fold.train, fold.target, fold.class_count, minsplit)
        )
        self._tree = grown.pruned(self.cp)
        return self._score_on(fold)


METHOD = Learner(
    id="bench.learners.RPart",
    revision=1,
    libraries=("numba",),
    estimator="bench.learners.RPart",
    space={"cp": Range(low=0.001, high=0.1), "minsplit": Range(low=5, high=50)},
    fit_seconds=lambda shape, parameters: 2e-4 + 5e-9 * shape.sorting * shape.variables,
    warm_up=lambda: fit_small_example(RPart()),
)
