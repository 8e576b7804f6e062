"""The tuner `compass`: coordinate search, for budgets too small to fit a surrogate model.

From the best trial so far it moves one hyperparameter up, or else down, and goes on in that direction for as
long as the score improves. After a sweep over all hyperparameters, the steps shrink.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bench._arrays import Floats
from bench._methods.tuners.base import Tuner
from bench._methods.tuners.space import Space

# As shares of a range. The first step is long, since the noise of the inner folds would hide a short one.
_FIRST_STEP = 0.3
_MIN_STEP = 0.01
# The factor on the step after each sweep.
_SHRINKING = 0.6


class _Move(NamedTuple):
    """A shift along one axis. Listed values have no order, so for them `shift` is the new coordinate."""

    axis: int
    shift: float


class Compass:
    """Proposes moves along one axis at a time."""

    def __init__(self, space: Space, random: np.random.Generator) -> None:
        self._space = space
        self._step = _FIRST_STEP
        self._pending: deque[_Move] = deque()
        self._last: _Move | None = None

    def propose(self, points: Floats, scores: Floats) -> Iterator[Floats]:
        """Yield the moves from the best point. The search skips those that it has tried already."""
        best = int(scores.argmin())
        if self._last and best == len(scores) - 1 and not self._space.is_categorical[self._last.axis]:
            others = (move for move in self._pending if move.axis != self._last.axis)
            self._pending = deque([self._last, *others])
        while self._pending or self._start_sweep():
            self._last = self._pending.popleft()
            yield self._moved(points[best], self._last)
        self._last = None

    def _start_sweep(self) -> bool:
        """Queue the moves of the next sweep. Returns False once the step has become too small."""
        if self._step < _MIN_STEP:
            return False
        for axis in self._space.axes_by_importance:
            if self._space.is_categorical[axis]:
                size = int(self._space.ranges[axis].size)
                self._pending += [_Move(axis, (choice + 0.5) / size) for choice in range(size)]
            else:
                self._pending += [_Move(axis, self._step), _Move(axis, -self._step)]
        self._step *= _SHRINKING
        return True

    def _moved(self, point: Floats, move: _Move) -> Floats:
        moved = point.copy()
        if self._space.is_categorical[move.axis]:
            moved[move.axis] = move.shift
        else:
            moved[move.axis] += move.shift
        return np.asarray(self._space.snap(moved[None])[0])


def quick_tuning(trials_per_parameter: int) -> dict[str, Any]:
    """Return a preset's `tuning`. Its budget grows with the hyperparameters that a study or step adds."""
    return {
        "tuner": "compass",
        "initial_per_parameter": 1,
        "steps_per_parameter": trials_per_parameter - 1,
        "drop_losers": True,
    }


METHOD = Tuner(id="compass", revision=1, proposer=Compass, step_seconds=1e-4, design="first point")
