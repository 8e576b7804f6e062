"""Multinomial regression and a small neural network, which R fits with one routine."""

from __future__ import annotations

from typing import Any

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.bounds import require_between
from bench._methods.features import Features
from bench._methods.kernels.network import Network, loss, minimise
from bench._methods.learners.model import Learner
from bench._methods.standalone import integer_seed

_START_RANGE = 0.7
_ITERATIONS = 100


class _FeedForward(Learner):
    _classes: int
    _units: int
    _baseline: int

    def _train(self, features: Features, target: Ints, start: Floats, decay: float) -> None:
        self._weights = start
        minimise(self._network(features, target, decay), self._weights, _ITERATIONS)

    def _network(self, features: Features, target: Ints, decay: float) -> Network:
        rows = features.rows
        return Network(
            inputs=features.dummies(),
            truth=(np.arange(self._classes)[:, None] == target).astype(np.float64),
            hidden=np.empty((self._units, rows)),
            scores=np.empty((self._classes, rows)),
            scratch=np.empty((2, rows)),
            baseline=self._baseline,
            decay=float(decay),
        )

    def _probabilities(self, features: Features) -> Floats:
        network = self._network(features, np.zeros(features.rows, np.int64), 0.0)
        loss(network, self._weights)
        return network.scores.T


class Multinom(_FeedForward):
    """Multinomial logistic regression, as nnet::multinom: no penalty, at most 100 BFGS steps from zero."""

    def _fit(self, features: Features, target: Ints, classes: int) -> None:
        self._classes, self._units, self._baseline = classes, 0, 1
        self._train(features, target, np.zeros((features.dummy_width + 1) * (classes - 1)), 0.0)


class NNet(_FeedForward):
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

    def _fit(self, features: Features, target: Ints, classes: int) -> None:
        # Two classes share one logistic output.
        self._classes, self._units, self._baseline = classes, int(self.size), int(classes == 2)
        weights = self._units * (features.dummy_width + 1) + (self._units + 1) * (classes - self._baseline)
        random = np.random.default_rng(integer_seed(self.random_state))
        self._train(features, target, random.uniform(-_START_RANGE, _START_RANGE, weights), self.decay)
