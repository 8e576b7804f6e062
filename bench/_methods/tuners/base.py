"""The interface of a tuner."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from bench._arrays import Floats
from bench._methods.base import Method
from bench._methods.tuners.space import Space


class Proposer(Protocol):
    """The state of one search, which chooses the next trial."""

    def propose(self, points: Floats, scores: Floats) -> Iterable[Floats]:
        """Return candidate points, best first, given the trials so far. Lower scores are better."""


@dataclass(frozen=True, kw_only=True)
class Tuner(Method):
    """A method of hyperparameter search."""

    #: Starts one search. All of its randomness must come from the generator.
    proposer: Callable[[Space, np.random.Generator], Proposer]
    #: The cost of proposing one trial.
    step_seconds: float
    #: The trials that it starts from. A tuner without any draws its points whatever the scores are.
    design: Literal["latin hypercube", "first point"] | None = "latin hypercube"
