"""The search loop that every tuner runs in: an initial design, then one proposed trial at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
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
    """One evaluated setting of the hyperparameters."""

    parameters: dict[str, Any]
    # None if the trial failed.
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
    """Run `initial` + `steps` distinct trials, or as many as the space has. Lower scores are better."""
    random = np.random.default_rng(seed)
    design = _initial_design(space, tuner, initial, random)
    proposer = tuner.proposer(space, random)
    budget = int(min(initial + steps, space.size))
    points, scores = np.empty((budget, space.dimensions)), np.empty(budget)
    trace: list[Trial] = []
    seen: set[str] = set()
    for done in range(budget):
        if is_out_of_time():
            break
        candidates: Iterable[Floats]
        if done < len(design):
            candidates = [design[done]]
        else:
            candidates = proposer.propose(points[:done], _impute_failures(scores[:done]))
        for point in chain(candidates, _fallback_points(space, random)):
            parameters = space.parameters(point)
            if repr(parameters) not in seen:
                break
        else:
            # No untried setting is left.
            break
        seen.add(repr(parameters))
        score = objective(parameters)
        score = score if score is not None and math.isfinite(score) else None
        points[done] = point
        scores[done] = math.nan if score is None else score
        trace.append(Trial(parameters, score))
    return trace


def best_trial(trace: list[Trial]) -> Trial:
    """Return the earliest of the best trials, or the first trial if all failed."""
    return min(trace, key=lambda trial: math.inf if trial.score is None else trial.score)


def _initial_design(space: Space, tuner: Tuner, points: int, random: np.random.Generator) -> Floats:
    """Return the first points: a Latin hypercube that starts with the initial values, or only those."""
    if tuner.design is None:
        return np.empty((0, space.dimensions))
    if tuner.design == "first point":
        return space.first_point()[None]
    design = space.latin_hypercube(points, random)
    if space.initial_values:
        design[0] = space.first_point()
    return design


def _impute_failures(scores: Floats) -> Floats:
    """Score failed trials a little worse than the worst. Far worse would distort a surrogate model."""
    failed = np.isnan(scores)
    if not failed.any():
        return scores
    known = scores[~failed] if not failed.all() else np.ones(1)
    return np.where(failed, known.max() + 0.1 * (np.ptp(known) or 1.0), scores)


def _fallback_points(space: Space, random: np.random.Generator) -> Iterator[Floats]:
    """Yield random points, and then every point of a finite space, for when no candidate is new."""
    for _ in range(_RANDOM_TRIES):
        yield space.snap(random.random((1, space.dimensions)))[0]
    if space.size < math.inf:
        yield from space.grid()
