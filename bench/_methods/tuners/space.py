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
    """Maps between hyperparameter values and points of the unit cube."""

    def __init__(self, ranges: Mapping[str, Range], initial_values: Mapping[str, Any] | None = None) -> None:
        """`initial_values` are good values to start from, the most important hyperparameter first."""
        self.names = sorted(ranges)
        self.ranges = [ranges[name] for name in self.names]
        self.dimensions = len(self.names)
        self.size = math.prod(range_.size for range_ in self.ranges)
        self._choices = {
            axis: range_.describe()["values"]
            for axis, range_ in enumerate(self.ranges)
            if range_.values is not None
        }
        self._conditional = ranges if any(range_.when for range_ in self.ranges) else None
        self._discrete = [axis for axis, range_ in enumerate(self.ranges) if range_.size < math.inf]
        self.is_categorical = np.isin(np.arange(self.dimensions), list(self._choices))
        self.initial_values = {
            name: value for name, value in (initial_values or {}).items() if name in ranges
        }
        # Those without an initial value come before all others, since they have most to gain.
        ordered = [*(name for name in self.names if name not in self.initial_values), *self.initial_values]
        self.axes_by_importance = [self.names.index(name) for name in ordered]

    def first_point(self) -> Floats:
        """Return the point nearest to the initial values. Axes without one are at their middle."""
        point = np.full(self.dimensions, 0.5)
        for name, value in self.initial_values.items():
            axis = self.names.index(name)
            if axis not in self._choices:
                point[axis] = self._coordinate(axis, np.clip(value, *self.ranges[axis].bounds))
            elif value in self._choices[axis]:
                point[axis] = self._coordinate(axis, self._choices[axis].index(value))
        return np.asarray(self.snap(point[None])[0])

    def latin_hypercube(self, points: int, random: np.random.Generator) -> Floats:
        """Draw a Latin hypercube design of this many points."""
        strata = random.permuted(np.tile(np.arange(points), (self.dimensions, 1)), axis=1).T
        return self.snap((strata + random.random(strata.shape)) / points)

    def snap(self, points: Floats) -> Floats:
        """Clip points to the cube, and on discrete axes move them to their value's coordinate."""
        points = np.clip(points, 0.0, 1.0)
        for axis in self._discrete:
            points[:, axis] = self._coordinate(axis, self._value_at(axis, points[:, axis]))
        return points

    def parameters(self, point: Floats) -> dict[str, Any]:
        """Convert a point to hyperparameter values, without those whose `when` is not met."""
        chosen = {}
        for axis, name in enumerate(self.names):
            number = self._value_at(axis, point[axis])
            if axis in self._choices:
                chosen[name] = self._choices[axis][int(number)]
            else:
                chosen[name] = int(number) if self.ranges[axis].is_integer else float(number)
        return chosen if self._conditional is None else active_parameters(chosen, self._conditional)

    def grid(self) -> Iterator[Floats]:
        """Yield every point of a space that has only discrete axes."""
        axes = []
        for axis, range_ in enumerate(self.ranges):
            start = 0 if axis in self._choices else int(range_.bounds[0])
            axes.append(range(start, start + int(range_.size)))
        for numbers in itertools.product(*axes):
            yield np.array(
                [self._coordinate(axis, np.float64(number)) for axis, number in enumerate(numbers)]
            )

    def _interval(self, axis: int) -> tuple[float, float]:
        """Return the values at coordinates 0 and 1.

        A discrete axis is widened by half a step on each side, so that its outermost values get their full
        share.
        """
        range_ = self.ranges[axis]
        low, high = (0.0, range_.size - 1) if axis in self._choices else range_.bounds
        margin = 0.5 if range_.size < math.inf else 0.0
        return low - margin, high + margin

    def _value_at(self, axis: int, coordinate: Any) -> Any:
        """Convert a coordinate to a number: a value, or the index of a listed value."""
        low, high = self._interval(axis)
        range_ = self.ranges[axis]
        number = (
            low ** (1 - coordinate) * high**coordinate
            if range_.log
            else low * (1 - coordinate) + high * coordinate
        )
        if range_.size < math.inf:
            return np.minimum(np.maximum(np.rint(number), low + 0.5), high - 0.5)
        return min(max(number, low), high)

    def _coordinate(self, axis: int, number: Any) -> Any:
        """Convert a number to its coordinate. The inverse of `_value_at`."""
        low, high = self._interval(axis)
        if self.ranges[axis].log:
            return np.log(number / low) / math.log(high / low)
        return (number - low) / (high - low)
