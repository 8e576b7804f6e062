"""Sums, differences, products and ratios of numeric columns, which trees can only approximate.

A formula is kept if it explains the out-of-fold residuals of a first model. The best formulas of two columns
are then tried with a third.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from bench._arrays import Floats
from bench._methods.kernels.binned_gain import binned_gain

_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_MIN_Z = 3.5
# The most formulas of two columns and of three, and the most of either kind that one operand is part of.
_MAX_PAIRS, _MAX_TRIPLES, _MAX_USES = 12, 6, 3


class Formula(NamedTuple):
    """An operation on two operands, each of which is a column's position or a formula."""

    left: Formula | int
    operator: str
    right: int

    def apply(self, values: Floats) -> Floats:
        """Compute it for rows by columns. A division by 0 gives a missing value."""
        with np.errstate(all="ignore"):
            result = _OPERATIONS[self.operator](_column(self.left, values), values[:, self.right])
        return np.where(np.abs(result) < 1e100, result, np.nan)


def find_formulas(values: Floats, columns: Sequence[int], residuals: Floats) -> list[Formula]:
    """Search the formulas of these columns. `values` and `residuals` have a row for each row."""
    values = np.asfortranarray(values)
    pairs = _best(combinations(columns, 2), values, residuals, _MAX_PAIRS)
    return pairs + _best(product(pairs[:_MAX_TRIPLES], columns), values, residuals, _MAX_TRIPLES)


def _best(
    operands: Iterable[tuple[Formula | int, int]], values: Floats, residuals: Floats, count: int
) -> list[Formula]:
    """Return the formulas that explain clearly more than their operands do."""
    known: dict[Formula | int, tuple[Floats, float]] = {}
    scored = []
    for left, right in operands:
        for operand in {left, right} - known.keys():
            column = np.ascontiguousarray(_column(operand, values))
            known[operand] = column, max(0.0, binned_gain(column, residuals))
        with np.errstate(all="ignore"):
            gain, operator = max(
                (binned_gain(operation(known[left][0], known[right][0]), residuals), operator)
                for operator, operation in _OPERATIONS.items()
            )
        # The first model has had its chance with a column, but not with a formula.
        explained = max(known[left][1], known[right][1]) * (1 if isinstance(left, Formula) else 0.5)
        scored.append((gain - explained, Formula(left, operator, right)))
    chosen: list[Formula] = []
    uses: Counter[Formula | int] = Counter()
    for gain, formula in sorted(scored, key=lambda each: -each[0]):
        min_gain = _MIN_Z / 2 if isinstance(formula.left, Formula) else _MIN_Z
        if (
            gain > min_gain
            and len(chosen) < count
            and max(uses[formula.left], uses[formula.right]) < _MAX_USES
        ):
            chosen.append(formula)
            uses.update([formula.left, formula.right])
    return chosen


def _column(operand: Formula | int, values: Floats) -> Floats:
    return operand.apply(values) if isinstance(operand, Formula) else values[:, operand]
