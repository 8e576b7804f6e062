"""The random forest for a target of numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from bench._arrays import Array, Floats
from bench._methods.bounds import require_between
from bench._methods.features import Features
from bench._methods.kernels.regression_trees import BINS, Tree, grow, walk
from bench._methods.learners.estimators import Regressor
from bench._methods.standalone import integer_seed


class RegressionForest(Regressor):
    """`ntree` trees on bootstrap samples try a share `mtry` of the variables a split.

    A node of fewer than `nodesize` distinct rows is a leaf. A category's levels are put in the order of their
    mean target. The answer is the trees' mean, or their median where the absolute error counts.
    """

    def __init__(
        self, ntree: int = 300, mtry: float = 0.5, nodesize: int = 3, random_state: Any = None
    ) -> None:
        self.ntree, self.mtry, self.nodesize, self.random_state = ntree, mtry, nodesize, random_state

    def _check_parameters(self) -> None:
        require_between("ntree", self.ntree, 1, integer=True)
        require_between("mtry", self.mtry, 0, 1, above=True)
        require_between("nodesize", self.nodesize, 2, integer=True)

    def _fit(self, features: Features, target: Array, classes: int, weights: Floats | None = None) -> None:
        rows, random = features.rows, np.random.default_rng(integer_seed(self.random_state))
        weights = np.ones(rows) if weights is None else weights / weights.mean()
        self._level_means = {
            variable: _level_means(features.values[variable], features.levels[variable], target, weights)
            for variable in np.flatnonzero(features.levels)
        }
        bins, centres = _binned(self._numbers(features))
        tried, counting = max(1, round(self.mtry * features.variables)), np.count_nonzero(weights)
        room = Tree(np.zeros(2 * rows, np.int32), np.zeros(2 * rows), np.zeros(2 * rows, np.int32))
        self._trees = []
        for seed in random.integers(2**31, size=self.ntree).tolist():
            # Drawn by weight. In a full tree, a light row that took part would get a leaf of its own.
            drawn = random.multinomial(counting, weights / weights.sum()).astype(np.float64)
            nodes = grow(bins, centres, target, drawn, tried, int(self.nodesize), seed, room)
            self._trees.append(Tree(*(each[:nodes].copy() for each in room)))

    def _output(self, features: Features) -> Floats:
        values, leaves = (
            np.ascontiguousarray(self._numbers(features).T),
            np.empty((self.ntree, features.rows)),
        )
        for tree, means in zip(self._trees, leaves, strict=True):
            walk(tree, values, means)
        return np.asarray(np.median(leaves, axis=0) if self._loss == "absolute" else leaves.mean(axis=0))[
            :, None
        ]

    def _numbers(self, features: Features) -> Floats:
        values = features.values.copy()
        for variable, means in self._level_means.items():
            values[variable] = means[values[variable].astype(np.int64)]
        return values


def _level_means(codes: Floats, levels: int, target: Floats, weights: Floats) -> Floats:
    """Drawn towards the overall mean, which an unseen level gets, as if by ten more rows at that mean."""
    places, mean = codes.astype(np.int64), np.average(target, weights=weights)
    surplus = np.bincount(places, weights * (target - mean), levels + 1)
    return np.asarray(surplus / (np.bincount(places, weights, levels + 1) + 10))


def _binned(values: Floats) -> tuple[Array, Floats]:
    bins, centres = np.empty(values.shape, np.uint8), np.zeros((len(values), BINS))
    for variable, column in enumerate(values):
        distinct = np.unique(column)
        if len(distinct) > BINS:
            distinct = np.unique(np.quantile(column, np.linspace(0, 1, BINS), method="nearest"))
        bins[variable] = np.searchsorted((distinct[1:] + distinct[:-1]) / 2, column)
        centres[variable, : len(distinct)] = distinct
    return bins, centres
