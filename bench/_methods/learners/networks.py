"""What multinomial regression and the small neural network share: R fits both with one routine."""

from __future__ import annotations

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.features import Features
from bench._methods.kernels.network import Network, loss, minimise
from bench._methods.learners.estimators import Classifier

_ITERATIONS = 100


class FeedForward(Classifier):
    """A classifier with one hidden layer or none, fitted by BFGS as in R's nnet."""

    _classes: int
    _units: int
    # 1 if class 0 is the reference class, which has no output of its own, and otherwise 0.
    _baseline: int

    def _train(self, features: Features, target: Ints, start: Floats, decay: float) -> None:
        self._weights = start
        minimise(self._network(features, target, decay), self._weights, _ITERATIONS)

    def _network(self, features: Features, target: Ints, decay: float) -> Network:
        rows = features.rows
        return Network(
            inputs=features.dummies(),
            y_true=(np.arange(self._classes)[:, None] == target).astype(np.float64),
            hidden=np.empty((self._units, rows)),
            scores=np.empty((self._classes, rows)),
            scratch=np.empty((2, rows)),
            baseline=self._baseline,
            decay=float(decay),
        )

    def _output(self, features: Features) -> Floats:
        network = self._network(features, np.zeros(features.rows, np.int64), 0.0)
        loss(network, self._weights)
        return network.scores.T
