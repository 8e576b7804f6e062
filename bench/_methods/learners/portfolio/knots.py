"""A piecewise-linear encoding of columns, which every member but the boosted trees reads.

A column has a few slots. A number's slots are its quantiles (the knots) and one for a missing value, and a
value between two knots has a fractional position. A category has a slot for each frequent level, and one for
all others.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench._arrays import Array, Floats

_QUANTILES = np.array([0, 0.002, 0.007, 0.016, *np.linspace(0, 1, 33)[1:-1], 0.984, 0.993, 0.998, 1])
_MAX_LEVELS = 64
_MIN_ROWS_OF_A_LEVEL = 2
# Quantiles need no more rows than this.
_MAX_ROWS = 50_000


@dataclass(frozen=True)
class Knots:
    """One column's slots."""

    is_category: bool
    #: A number's knots, ascending. For a category: the slot of each level, where 0 is that of the rare ones.
    points: Floats
    #: The share of the training rows at each slot.
    shares: Floats
    #: For each knot, its value and its rank, both robustly standardised. Empty for a category.
    scaled: Floats
    ranks: Floats

    @classmethod
    def of_category(cls, codes: Floats, levels: int) -> Knots:
        counts = np.bincount(codes.astype(np.int64), minlength=levels)
        frequent = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
        frequent = frequent[counts[frequent] >= _MIN_ROWS_OF_A_LEVEL]
        slots = np.zeros(levels, np.int64)
        slots[frequent] = 1 + np.arange(len(frequent))
        return cls(
            True, slots.astype(float), np.bincount(slots, counts) / len(codes), np.empty(0), np.empty(0)
        )

    @classmethod
    def of_numbers(cls, values: Floats) -> Knots:
        known = values[np.isfinite(values)]
        missing_share = 1 - len(known) / len(values)
        known = np.sort(known[:: 1 + len(known) // _MAX_ROWS]) if len(known) else np.zeros(1)
        points = np.unique(known)
        if len(points) > len(_QUANTILES):
            points = np.unique(known[np.round(_QUANTILES * (len(known) - 1)).astype(np.int64)])
        nearest = np.round(np.interp(known, points, np.arange(len(points)))).astype(np.int64)
        shares = np.bincount(nearest, minlength=len(points)) / len(known)
        low, median, high = np.quantile(known, [0.15, 0.5, 0.85])
        spread = (high - low) / 2 or np.abs(known - median).mean() * 2 or 1.0
        deviations = (points - median) / spread
        # A smooth clip at three deviations, as in RealMLP.
        scaled = 3 * deviations / np.hypot(3, deviations)
        return cls(
            False,
            points,
            np.append(shares * (1 - missing_share), missing_share),
            _standardised(scaled, shares),
            _standardised(np.cumsum(shares) - shares / 2, shares),
        )

    @property
    def slots(self) -> int:
        return len(self.shares)

    def locate(self, values: Floats) -> Floats:
        """Return the values' positions. Beyond the training rows' range, that is the outermost knot."""
        if self.is_category:
            return np.asarray(self.points[values.astype(np.int64)])
        positions = np.interp(values, self.points, np.arange(len(self.points)))
        # Training has taught nothing about the slot for missing values if it had none.
        missing = len(self.points) if self.shares[-1] else len(self.points) // 2
        return np.where(np.isnan(values), missing, positions)


def locate(knots: Sequence[Knots], values: Floats) -> Array:
    """Return the positions of rows by columns."""
    positions = np.empty(values.shape, np.float32)
    for column, each in enumerate(knots):
        positions[:, column] = each.locate(values[:, column])
    return positions


def first_slots(knots: Sequence[Knots]) -> Array:
    """Return where each column's slots begin in a table of all slots, and last their total."""
    return np.cumsum([0, *(each.slots for each in knots)])


def _standardised(values: Floats, shares: Floats) -> Floats:
    centred = values - shares @ values
    return np.asarray(centred / (np.sqrt(shares @ centred**2) or 1.0))
