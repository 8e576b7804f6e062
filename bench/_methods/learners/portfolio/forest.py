"""The member that is a forest of extremely randomised trees."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench._arrays import Bools, Floats
from bench._methods.kernels.extra_trees import Tree, add_leaves, grow
from bench._methods.learners.portfolio.base import Fit, Inputs, Job, Member, Problem

_MAX_DRAWS = 8


@dataclass(frozen=True)
class FittedForest:
    trees: list[Tree]
    is_category: Bools

    def predict(self, inputs: Inputs) -> Floats:
        positions = np.ascontiguousarray(inputs.positions)
        totals = np.zeros((len(positions), self.trees[0].means.shape[1]))
        for tree in self.trees:
            add_leaves(tree, self.is_category, positions, totals)
        return totals / len(self.trees)


@dataclass(frozen=True, kw_only=True)
class Forest(Member):
    #: On a fold. The fit on all rows has twice as many.
    trees: int
    column_share: float
    min_leaf: int

    def needs_link(self, problem: Problem) -> bool:
        return problem.loss != "squared"

    def fit(self, job: Job) -> Fit:
        values = np.ascontiguousarray(job.train.inputs.positions.T)
        outcomes = np.ascontiguousarray(job.problem.outcomes(job.train.target).T, np.float32)
        weights = job.train.weights.astype(np.float32)
        is_category = np.array([each.is_category for each in job.knots])
        # A category is tried about as often as its one-hot columns would be.
        draws = [min(each.slots - 1, _MAX_DRAWS) if each.is_category else 1 for each in job.knots]
        candidates = np.repeat(np.arange(len(values)), draws)
        tried, size = max(1, round(self.column_share * len(candidates))), 2 * len(weights)
        buffers = Tree(
            np.zeros(size, np.int32),
            np.zeros(size, np.float32),
            np.zeros(size, np.int32),
            np.zeros((len(weights) + 1, len(outcomes)), np.float32),
        )
        trees, count = [], self.trees * (2 if job.validation is None else 1)
        for seed in np.random.default_rng(job.seed).integers(2**31, size=count).tolist():
            nodes, leaves = grow(
                values, is_category, outcomes, weights, candidates, tried, self.min_leaf, seed, buffers
            )
            column, threshold, left = (each[:nodes].copy() for each in buffers[:3])
            trees.append(Tree(column, threshold, left, buffers.means[:leaves].copy()))
        forest = FittedForest(trees, is_category)
        return Fit(
            forest, np.empty(0), None if job.validation is None else forest.predict(job.validation.inputs)
        )
