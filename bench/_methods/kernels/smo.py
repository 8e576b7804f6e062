"""Sequential minimal optimisation (SMO) with second-order working set selection (Fan, Chen and Lin 2005).

A coefficient is label times multiplier, so it lies in [0, C] or [-C, 0]. `slope` is the dual
objective's gradient: label minus the decision value without the bias.
"""

from __future__ import annotations

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import inlined, vectorised

TOLERANCE = 1e-3
_INDEX_MASK = 2**16 - 1
_NONE = -(2**63)
_MAX_STEPS = 10**7


@inlined
def _tagged(value: float, index: int) -> int:
    """Return an integer that sorts as `value` does, with `index` in its low bits.

    A maximum runs on vectors, and an argmax does not.
    """
    bits = np.float64(value).view(np.int64)
    return (bits ^ ((bits >> 63) & (2**63 - 1))) & ~_INDEX_MASK | index  # type: ignore[return-value]


@vectorised
def solve(kernel: Array, labels: Array, cost: float, coefficients: Array) -> float:
    """Fill `coefficients` for a Gaussian `kernel` matrix of under 65,536 rows, and return the bias."""
    n = len(labels)
    slope, high, low = np.empty(n), np.empty(n), np.empty(n)
    top = _NONE
    for row in range(n):
        coefficients[row], slope[row] = 0.0, labels[row]
        high[row] = cost if labels[row] > 0 else 0.0
        low[row] = high[row] - cost
        top = max(top, _tagged(slope[row], row))
    for _ in range(_MAX_STEPS):
        rising = top & _INDEX_MASK
        steepest, rising_row = slope[rising], kernel[rising]
        best, violations = _NONE, 0
        for row in range(n):
            violation = steepest - slope[row]
            can_fall = (coefficients[row] > low[row]) & (violation > 0)
            gain = np.float32(violation * violation) / (np.float32(1.0) - rising_row[row] + np.float32(1e-12))
            best = max(best, _tagged(gain, row) if can_fall else _NONE)
            violations += can_fall & (violation >= TOLERANCE)
        if violations == 0:
            break
        falling = best & _INDEX_MASK
        falling_row = kernel[falling]
        room_above, room_below = high[rising] - coefficients[rising], coefficients[falling] - low[falling]
        curvature = max(2.0 - 2.0 * rising_row[falling], 1e-12)
        step = min((steepest - slope[falling]) / curvature, room_above, room_below)
        coefficients[rising] = high[rising] if step == room_above else coefficients[rising] + step
        coefficients[falling] = low[falling] if step == room_below else coefficients[falling] - step
        top = _NONE
        for row in range(n):
            slope[row] -= step * (np.float64(rising_row[row]) - np.float64(falling_row[row]))
            top = max(top, _tagged(slope[row], row) if coefficients[row] < high[row] else _NONE)
        if top == _NONE:
            break

    # The bias is the mean slope of the free rows, or without any the middle of its feasible range.
    free, total = 0, 0.0
    upper, lower = np.inf, -np.inf
    for row in range(n):
        if coefficients[row] >= high[row]:
            upper = min(upper, slope[row])
        elif coefficients[row] <= low[row]:
            lower = max(lower, slope[row])
        else:
            free += 1
            total += slope[row]
    return total / free if free else (upper + lower) / 2
