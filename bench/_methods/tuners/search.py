"""The search that every tuner runs in: a Latin hypercube, then one proposed point at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol

import numpy as np

from bench._arrays import Floats
from bench._methods.tuners.kriging import Kriging
from bench._methods.tuners.scikit_optimize import ScikitOptimize
from bench._methods.tuners.space import Space

_RANDOM_TRIES = 200


class Tuner(Protocol):
    def __init__(self, space: Space, random: np.random.Generator) -> None: ...

    def propose(self, points: Floats, scores: Floats) -> Iterable[Floats]:
        """Points of the unit cube, the most wanted first, given all so far. Lower scores are better."""


class RandomSearch:
    def __init__(self, space: Space, random: np.random.Generator) -> None:
        self._space, self._random = space, random

    def propose(self, points: Floats, scores: Floats) -> Iterable[Floats]:
        return self._space.snap(self._random.random((1, self._space.dimensions)))


TUNERS: dict[str, type[Tuner]] = {"kriging": Kriging, "skopt": ScikitOptimize, "random": RandomSearch}


@dataclass(frozen=True)
class Evaluation:
    parameters: dict[str, Any]
    # None if the point failed.
    score: float | None


def search(
    objective: Callable[[dict[str, Any]], float | None],
    space: Space,
    tuner: str,
    initial: int,
    steps: int,
    seed: int,
) -> list[Evaluation]:
    """Try `initial` + `steps` distinct points, or all that the space has."""
    random = np.random.default_rng(seed)
    design = space.latin_hypercube(initial, random)
    proposer = TUNERS[tuner](space, random)
    budget = int(min(initial + steps, space.size))
    points, scores = np.empty((budget, space.dimensions)), np.empty(budget)
    trace: list[Evaluation] = []
    seen: set[str] = set()
    for done in range(budget):
        wanted = [design[done]] if done < initial else proposer.propose(points[:done], _finite(scores[:done]))
        for point in chain(wanted, _any_points(space, random)):
            parameters = space.parameters(point)
            if repr(parameters) not in seen:
                break
        else:
            break
        seen.add(repr(parameters))
        score = objective(parameters)
        score = score if score is not None and math.isfinite(score) else None
        points[done], scores[done] = point, math.nan if score is None else score
        trace.append(Evaluation(parameters, score))
    return trace


def best_of(trace: list[Evaluation]) -> Evaluation:
    """The first among the best. If every point failed, the first point."""
    return min(trace, key=lambda evaluation: math.inf if evaluation.score is None else evaluation.score)


def _finite(scores: Floats) -> Floats:
    """A failure counts as a little worse than the worst; far worse would distort the model."""
    failed = np.isnan(scores)
    if not failed.any():
        return scores
    known = scores[~failed] if not failed.all() else np.ones(1)
    return np.where(failed, known.max() + 0.1 * (np.ptp(known) or 1.0), scores)


def _any_points(space: Space, random: np.random.Generator) -> Iterator[Floats]:
    for _ in range(_RANDOM_TRIES):
        yield space.snap(random.random((1, space.dimensions)))[0]
    if space.size < math.inf:
        yield from space.grid()
