"""Compiled steps of sequential minimal optimisation on a kernel matrix that does not fit in memory.

`smo` defines coefficients and slopes. Every choice and every rounding is the one that libsvm makes
(Chang and Lin 2011), because stored results for large tables are libsvm's.
"""

# The kernel files that this one imports have the digest 89032f4c: see `compiled`.

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import borrowing, subroutine
from bench._methods.kernels.kernel_rows import KernelRows, add_row, cached_slot
from bench._methods.kernels.primitives import u64

TOLERANCE = 1e-3
# Stands in for the curvature between identical rows, which is zero.
_MIN_CURVATURE = 1e-12
_NONE = -(2**63)


class Dual(NamedTuple):
    """The state of the dual problem. The rows that are being optimised come first in each array."""

    point: Array  # each row's index in `KernelRows`
    coefficients: Array
    slope: Array
    low: Array
    high: Array


@subroutine
def _sortable(value: float) -> Any:
    """Return an integer that sorts as `value` does, since the maximum of integers runs on vectors."""
    bits = np.float64(value + 0.0).view(np.int64)
    return bits ^ ((bits >> 63) & (2**63 - 1))


@subroutine
def _last_index(keys: Array, key: int) -> int:
    index = len(keys) - 1
    while keys[u64(index)] != key:
        index -= 1
    return index


@subroutine
def _steepest(dual: Dual, keys: Array) -> int:
    """Return the row with the greatest slope among those that can rise, or -1."""
    top = _NONE
    for row in range(len(keys)):
        slope = _sortable(dual.slope[row])
        key = slope if dual.coefficients[row] < dual.high[row] else _NONE
        keys[row] = key
        top = max(top, key)
    return -1 if top == _NONE else _last_index(keys, top)


@subroutine
def _curvature(kernel_value: float) -> float:
    curvature = 2.0 - 2.0 * kernel_value
    return curvature if curvature > 0 else _MIN_CURVATURE


@subroutine
def _best_partner(dual: Dual, steepest: float, rising_row: Array, keys: Array) -> int:
    """Return the row whose fall gains most (second-order working set selection), or -1 at the optimum."""
    best, violations = _NONE, 0
    for row in range(len(keys)):
        violation = steepest - dual.slope[row]
        can_fall = (dual.coefficients[row] > dual.low[row]) & (violation > 0)
        gain = np.float64(violation * violation / _curvature(rising_row[row])).view(np.int64)
        key: Any = gain if can_fall else _NONE
        keys[row] = key
        best = max(best, key)
        violations += can_fall & (violation >= TOLERANCE)
    return _last_index(keys, best) if violations else -1


@subroutine
def _moved(dual: Dual, rising: int, falling: int, step: float) -> tuple[float, float]:
    """Return the pair's coefficients after `step`, clipped at the first bound on the way."""
    up, down = dual.coefficients[rising], dual.coefficients[falling]
    total = up + down
    ceiling, floor = dual.high[rising], dual.low[falling]
    if total > ceiling + floor or (total == ceiling + floor and ceiling == 0):
        if up + step > ceiling:
            return ceiling, total - ceiling
    elif down - step < floor:
        return total - floor, floor
    return up + step, down - step


@subroutine
def _gather(cached: Array, point: Array, values: Array) -> None:
    for other in range(len(values)):
        values[other] = cached[u64(point[other])]


@borrowing
def take_steps(
    kernel: KernelRows, dual: Dual, at_cost: Array, steps: int, keys: Array, pair_rows: Array
) -> int:
    """Optimise the first len(`keys`) rows, and return the steps taken: fewer than `steps` at their optimum.

    `at_cost` follows each point's decision value from the coefficients whose size has reached the cost.
    `keys` and `pair_rows` (2, len(keys)) are scratch.
    """
    rising_row, falling_row = pair_rows[0], pair_rows[1]
    cost = dual.high[0] - dual.low[0]
    for taken in range(steps):
        rising = _steepest(dual, keys)
        if rising < 0:
            return taken
        _gather(kernel.cache[cached_slot(kernel, dual.point[rising])], dual.point, rising_row)
        falling = _best_partner(dual, dual.slope[rising], rising_row, keys)
        if falling < 0:
            return taken
        _gather(kernel.cache[cached_slot(kernel, dual.point[falling])], dual.point, falling_row)
        step = (dual.slope[rising] - dual.slope[falling]) / _curvature(rising_row[falling])
        up, down = _moved(dual, rising, falling, step)
        rise, fall = up - dual.coefficients[rising], down - dual.coefficients[falling]
        for row in range(len(keys)):
            dual.slope[row] -= rising_row[row] * rise + falling_row[row] * fall
        for row, coefficient in ((rising, up), (falling, down)):
            change = int(abs(coefficient) >= cost) - int(abs(dual.coefficients[row]) >= cost)
            dual.coefficients[row] = coefficient
            if change:
                add_row(kernel, dual.point[row], change * (dual.high[row] + dual.low[row]), at_cost)
    return steps
