"""A random forest for regression."""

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
    """Breiman's forest: `ntree` trees on bootstrap samples try a share `mtry` of the variables a split.

    A node of fewer than `nodesize` distinct rows is a leaf. Categories are target encoded. The prediction is
    the trees' mean, or their median under the absolute error.
    """

    def __init__(
        self, ntree: int = 300, mtry: float = 0.5, nodesize: int = 3, random_state: Any = None
    ) -> None:
        self.ntree = ntree
        self.mtry = mtry
        self.nodesize = nodesize
        self.random_state = random_state

    def _check_parameters(self) -> None:
        require_between("ntree", self.ntree, 1, integer=True)
        require_between("mtry", self.mtry, 0, 1, above=True)
        require_between("nodesize", self.nodesize, 2, integer=True)

    def _fit(self, features: Features, target: Array, classes: int, weights: Floats | None = None) -> None:
        rows = features.rows
        random = np.random.default_rng(integer_seed(self.random_state))
        weights = np.ones(rows) if weights is None else weights / weights.mean()
        self._level_means = {
            variable: _level_means(features.values[variable], features.levels[variable], target, weights)
            for variable in np.flatnonzero(features.levels)
        }
        bins, centres = _binned(self._numbers(features))
        tried = max(1, round(self.mtry * features.variables))
        sample_size = np.count_nonzero(weights)
        buffers = Tree(np.zeros(2 * rows, np.int32), np.zeros(2 * rows), np.zeros(2 * rows, np.int32))
        self._trees = []
        for seed in random.integers(2**31, size=self.ntree).tolist():
            # The bootstrap draws by weight. In a full tree, a light row that took part would get a leaf of
            # its own.
            drawn = random.multinomial(sample_size, weights / weights.sum()).astype(np.float64)
            nodes = grow(bins, centres, target, drawn, tried, int(self.nodesize), seed, buffers)
            self._trees.append(Tree(*(array[:nodes].copy() for array in buffers)))

    def _output(self, features: Features) -> Floats:
        values = np.ascontiguousarray(self._numbers(features).T)
        leaves = np.empty((self.ntree, features.rows))
        for tree, means in zip(self._trees, leaves, strict=True):
            walk(tree, values, means)
        if isinstance(self._loss, float):
            return np.asarray(np.quantile(leaves, self._loss, axis=0))[:, None]
        y_pred = np.median(leaves, axis=0) if self._loss == "absolute" else leaves.mean(axis=0)
        return np.asarray(y_pred)[:, None]

    def _numbers(self, features: Features) -> Floats:
        """Return the features with each category replaced by its target encoding."""
        values = features.values.copy()
        for variable, means in self._level_means.items():
            values[variable] = means[values[variable].astype(np.int64)]
        return values


def _level_means(codes: Floats, levels: int, target: Floats, weights: Floats) -> Floats:
    """Target encode a category, as each level's offset from the overall mean.

    Offsets are shrunk as if by ten more rows at that mean. An unseen level gets 0.
    """
    indices = codes.astype(np.int64)
    mean = np.average(target, weights=weights)
    residuals = np.bincount(indices, weights * (target - mean), levels + 1)
    return np.asarray(residuals / (np.bincount(indices, weights, levels + 1) + 10))


def _binned(values: Floats) -> tuple[Array, Floats]:
    """Cut each variable into at most BINS quantile bins. Returns the rows' bins, and the bins' values."""
    bins, centres = np.empty(values.shape, np.uint8), np.zeros((len(values), BINS))
    for variable, column in enumerate(values):
        distinct = np.unique(column)
        if len(distinct) > BINS:
            distinct = np.unique(np.quantile(column, np.linspace(0, 1, BINS), method="nearest"))
        bins[variable] = np.searchsorted((distinct[1:] + distinct[:-1]) / 2, column)
        centres[variable, : len(distinct)] = distinct
    return bins, centres
