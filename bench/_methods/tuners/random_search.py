"""The tuner `random`: uniform random search."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from bench._arrays import Floats
from bench._methods.tuners.base import Tuner
from bench._methods.tuners.space import Space


class RandomSearch:
    """Proposes points uniformly at random, and starts from no chosen one.

    Each hyperparameter has its own stream of numbers, by its name. So searches with one seed try the same
    values of the hyperparameters that they share.
    """

    def __init__(self, space: Space, random: np.random.Generator) -> None:
        seed = int(random.integers(2**63))
        self._space = space
        self._streams = [np.random.default_rng([seed, *name.encode()]) for name in space.names]

    def propose(self, points: Floats, scores: Floats) -> Iterable[Floats]:
        return self._space.snap(np.array([[stream.random() for stream in self._streams]]))


METHOD = Tuner(id="random", revision=2, proposer=RandomSearch, step_seconds=5e-5, design=None)
