"""A small neural network."""

from __future__ import annotations

from typing import Any

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.bounds import require_between
from bench._methods.features import Features
from bench._methods.learners.base import Learner
from bench._methods.learners.model import fit_small_example
from bench._methods.learners.networks import FeedForward
from bench._methods.ranges import Range
from bench._methods.standalone import integer_seed

_START_RANGE = 0.7


class NNet(FeedForward):
    """One hidden layer of `size` logistic units, as nnet::nnet. The inputs are not scaled.

    From weights uniform in ±0.7, at most 100 BFGS steps minimise the summed log loss plus `decay`
    times the sum of squared weights.
    """

    def __init__(self, decay: float = 0.01, size: int = 3, random_state: Any = None) -> None:
        self.decay = decay
        self.size = size
        self.random_state = random_state

    def _check_parameters(self) -> None:
        require_between("decay", self.decay, 0)
        require_between("size", self.size, 1, integer=True)

    def _fit(self, features: Features, target: Ints, classes: int, weights: Floats | None = None) -> None:
        self._classes = classes
        self._units = int(self.size)
        # Two classes share one logistic output.
        self._baseline = int(classes == 2)
        size = self._units * (features.dummy_width + 1) + (self._units + 1) * (classes - self._baseline)
        random = np.random.default_rng(integer_seed(self.random_state))
        self._train(features, target, random.uniform(-_START_RANGE, _START_RANGE, size), self.decay)


METHOD = Learner(
    id="bench.learners.NNet",
    revision=1,
    libraries=("numba",),
    estimator="bench.learners.NNet",
    space={"decay": Range(low=0.001, high=0.1)},
    fit_seconds=lambda shape, parameters: 3e-4 + 1.2e-7 * shape.rows * (shape.width + 25 + 8 * shape.outputs),
    warm_up=lambda: fit_small_example(NNet(random_state=0)),
)
