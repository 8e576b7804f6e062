"""The tuner `compass`, for budgets of a few points a parameter, where a model has too little to learn from.

From the best point so far it moves one parameter up, or else down, and goes on in that direction for as long
as the score improves. After a sweep over all parameters, the steps shrink.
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
_FIRST_STEP, _SHRINKING, _MIN_STEP = 0.3, 0.6, 0.01


class _Move(NamedTuple):
    axis: int
    shift: float


class Compass:
    def __init__(self, space: Space, random: np.random.Generator) -> None:
        self._space, self._step = space, _FIRST_STEP
        self._waiting: deque[_Move] = deque()
        self._last: _Move | None = None

    def propose(self, points: Floats, scores: Floats) -> Iterator[Floats]:
        """The search asks for the next point only if it has tried this one already."""
        best = int(scores.argmin())
        if self._last and best == len(scores) - 1 and not self._space.is_categorical[self._last.axis]:
            others = (move for move in self._waiting if move.axis != self._last.axis)
            self._waiting = deque([self._last, *others])
        while self._waiting or self._start_sweep():
            self._last = self._waiting.popleft()
            yield self._moved(points[best], self._last)
        self._last = None

    def _start_sweep(self) -> bool:
        if self._step < _MIN_STEP:
            return False
        for axis in self._space.axes_by_importance:
            if self._space.is_categorical[axis]:
                size = int(self._space.ranges[axis].size)
                self._waiting += [_Move(axis, (choice + 0.5) / size) for choice in range(size)]
            else:
                self._waiting += [_Move(axis, self._step), _Move(axis, -self._step)]
        self._step *= _SHRINKING
        return True

    def _moved(self, point: Floats, move: _Move) -> Floats:
        """Listed values have no order, so a move among them names its place outright."""
        moved = point.copy()
        moved[move.axis] = (
            move.shift if self._space.is_categorical[move.axis] else point[move.axis] + move.shift
        )
        return np.asarray(self._space.snap(moved[None])[0])


def quick_tuning(points_per_parameter: int) -> dict[str, Any]:
    """The `tuning` of a preset. The budget grows with the parameters that a study or a step adds."""
    return {
        "tuner": "compass",
        "initial_per_parameter": 1,
        "steps_per_parameter": points_per_parameter - 1,
        "drop_losers": True,
    }


METHOD = Tuner(id="compass", revision=1, proposer=Compass, step_seconds=1e-4, needs_design=False)
