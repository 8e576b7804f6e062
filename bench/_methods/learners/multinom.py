"""Multinomial regression."""

from __future__ import annotations

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.features import Features
from bench._methods.learners.base import Learner
from bench._methods.learners.model import fit_small_example
from bench._methods.learners.networks import FeedForward


class Multinom(FeedForward):
    """Multinomial logistic regression, as nnet::multinom: no penalty, at most 100 BFGS steps from zero."""

    def _fit(self, features: Features, target: Ints, classes: int, weights: Floats | None = None) -> None:
        self._classes = classes
        self._units = 0
        self._baseline = 1
        self._train(features, target, np.zeros((features.dummy_width + 1) * (classes - 1)), 0.0)


METHOD = Learner(
    id="bench.learners.Multinom",
    revision=1,
    libraries=("numba",),
    estimator="bench.learners.Multinom",
    fit_seconds=lambda shape, parameters: 1e-4 + 3e-8 * shape.rows * (shape.width + 10) * (shape.classes - 1),
    warm_up=lambda: fit_small_example(Multinom()),
)
