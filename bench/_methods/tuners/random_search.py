"""The tuner `random`: uniform random search."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from bench._arrays import Floats
from bench._methods.tuners.base import Tuner
from bench._methods.tuners.space import Space


class RandomSearch:
    """Proposes points uniformly at random."""

    def __init__(self, space: Space, random: np.random.Generator) -> None:
        self._space, self._random = space, random

    def propose(self, points: Floats, scores: Floats) -> Iterable[Floats]:
        return self._space.snap(self._random.random((1, self._space.dimensions)))


METHOD = Tuner(id="random", revision=1, proposer=RandomSearch, step_seconds=5e-5)
