"""The search that every tuner runs in: a first design, then one proposed point at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from bench._arrays import Floats
from bench._methods.tuners.base import Tuner
from bench._methods.tuners.space import Space

_RANDOM_TRIES = 200


@dataclass(frozen=True)
class Trial:
    parameters: dict[str, Any]
    # None if the point failed.
    score: float | None


def search(
    objective: Callable[[dict[str, Any]], float | None],
    space: Space,
    tuner: Tuner,
    initial: int,
    steps: int,
    seed: int,
    is_out_of_time: Callable[[], bool] = lambda: False,
) -> list[Trial]:
    """Try `initial` + `steps` distinct points, or all that the space has. Lower scores are better."""
    random = np.random.default_rng(seed)
    design = _design(space, tuner, initial, random)
    proposer = tuner.proposer(space, random)
    budget = int(min(initial + steps, space.size))
    points, scores = np.empty((budget, space.dimensions)), np.empty(budget)
    trace: list[Trial] = []
    seen: set[str] = set()
    for done in range(budget):
        if is_out_of_time():
            break
        in_design = done < len(design)
        wanted = [design[done]] if in_design else proposer.propose(points[:done], _finite(scores[:done]))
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
        trace.append(Trial(parameters, score))
    return trace


def best_trial(trace: list[Trial]) -> Trial:
    """The first among the best. If every point failed, the first point."""
    return min(trace, key=lambda evaluation: math.inf if evaluation.score is None else evaluation.score)


def _design(space: Space, tuner: Tuner, points: int, random: np.random.Generator) -> Floats:
    if not tuner.needs_design:
        return space.first_point()[None]
    design = space.latin_hypercube(points, random)
    if space.first:
        design[0] = space.first_point()
    return design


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
