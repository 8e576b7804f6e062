"""Sequential minimal optimisation with second-order choice of the pair (Fan, Chen and Lin 2005).

A coefficient is label times multiplier, so it lies in [0, C] or [-C, 0]. `slope` is the dual
objective's gradient: label minus the decision value without the bias.
"""

from __future__ import annotations

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import inlined, vectorised

TOLERANCE = 1e-3
_PLACE = 2**16 - 1
_NONE = -(2**63)
_MOST_STEPS = 10**7


@inlined
def _tagged(value: float, place: int) -> int:
    """An integer that sorts as `value` does and ends in `place`: a maximum runs on vectors, argmax not."""
    bits = np.float64(value).view(np.int64)
    return (bits ^ ((bits >> 63) & (2**63 - 1))) & ~_PLACE | place  # type: ignore[return-value]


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
    for _ in range(_MOST_STEPS):
        rising = top & _PLACE
        steepest, rising_row = slope[rising], kernel[rising]
        best, violations = _NONE, 0
        for row in range(n):
            gap = steepest - slope[row]
            can_fall = (coefficients[row] > low[row]) & (gap > 0)
            gain = np.float32(gap * gap) / (np.float32(1.0) - rising_row[row] + np.float32(1e-12))
            best = max(best, _tagged(gain, row) if can_fall else _NONE)
            violations += can_fall & (gap >= TOLERANCE)
        if violations == 0:
            break
        falling = best & _PLACE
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

    free, total, upper, lower = 0, 0.0, np.inf, -np.inf
    for row in range(n):
        if coefficients[row] >= high[row]:
            upper = min(upper, slope[row])
        elif coefficients[row] <= low[row]:
            lower = max(lower, slope[row])
        else:
            free, total = free + 1, total + slope[row]
    return total / free if free else (upper + lower) / 2
