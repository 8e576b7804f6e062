"""A search space as the unit cube, one axis per parameter."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bench._arrays import Floats
from bench._methods.ranges import Range, active_parameters


class Space:
    def __init__(self, ranges: Mapping[str, Range], first: Mapping[str, Any] | None = None) -> None:
        """`first` has good values to start from, the most important parameter's first."""
        self.names = sorted(ranges)
        self.ranges = [ranges[name] for name in self.names]
        self.dimensions = len(self.names)
        self.size = math.prod(each.size for each in self.ranges)
        self._choices = {
            axis: each.describe()["values"]
            for axis, each in enumerate(self.ranges)
            if each.values is not None
        }
        self._conditional = ranges if any(each.when for each in self.ranges) else None
        self._discrete = [axis for axis, each in enumerate(self.ranges) if each.size < math.inf]
        self.is_categorical = np.isin(np.arange(self.dimensions), list(self._choices))
        self.first = {name: value for name, value in (first or {}).items() if name in ranges}
        # Those without a good value come before all others, since they have most to gain.
        ordered = [*(name for name in self.names if name not in self.first), *self.first]
        self.axes_by_importance = [self.names.index(name) for name in ordered]

    def first_point(self) -> Floats:
        """As near to the good values as the ranges allow, and otherwise in their middle."""
        point = np.full(self.dimensions, 0.5)
        for name, value in self.first.items():
            axis = self.names.index(name)
            if axis not in self._choices:
                point[axis] = self._place(axis, np.clip(value, *self.ranges[axis].bounds))
            elif value in self._choices[axis]:
                point[axis] = self._place(axis, self._choices[axis].index(value))
        return np.asarray(self.snap(point[None])[0])

    def latin_hypercube(self, points: int, random: np.random.Generator) -> Floats:
        strata = random.permuted(np.tile(np.arange(points), (self.dimensions, 1)), axis=1).T
        return self.snap((strata + random.random(strata.shape)) / points)

    def snap(self, points: Floats) -> Floats:
        """Into the cube, and on discrete axes to the one place that stands for each value."""
        points = np.clip(points, 0.0, 1.0)
        for axis in self._discrete:
            points[:, axis] = self._place(axis, self._number(axis, points[:, axis]))
        return points

    def parameters(self, point: Floats) -> dict[str, Any]:
        chosen = {}
        for axis, name in enumerate(self.names):
            number = self._number(axis, point[axis])
            if axis in self._choices:
                chosen[name] = self._choices[axis][int(number)]
            else:
                chosen[name] = int(number) if self.ranges[axis].is_integer else float(number)
        return chosen if self._conditional is None else active_parameters(chosen, self._conditional)

    def grid(self) -> Iterator[Floats]:
        """Every point of a space without real parameters."""
        starts = [
            0 if axis in self._choices else int(each.bounds[0]) for axis, each in enumerate(self.ranges)
        ]
        axes = [range(start, start + int(each.size)) for start, each in zip(starts, self.ranges, strict=True)]
        for numbers in itertools.product(*axes):
            yield np.array([self._place(axis, np.float64(number)) for axis, number in enumerate(numbers)])

    def _ends(self, axis: int) -> tuple[float, float]:
        """An integer owns the half step on each side, so the outermost ones get their full share."""
        each = self.ranges[axis]
        low, high = (0.0, each.size - 1) if axis in self._choices else each.bounds
        margin = 0.5 if each.size < math.inf else 0.0
        return low - margin, high + margin

    def _number(self, axis: int, place: Any) -> Any:
        low, high = self._ends(axis)
        each = self.ranges[axis]
        number = low ** (1 - place) * high**place if each.log else low * (1 - place) + high * place
        if each.size < math.inf:
            return np.minimum(np.maximum(np.rint(number), low + 0.5), high - 0.5)
        return min(max(number, low), high)

    def _place(self, axis: int, number: Any) -> Any:
        low, high = self._ends(axis)
        if self.ranges[axis].log:
            return np.log(number / low) / math.log(high / low)
        return (number - low) / (high - low)
