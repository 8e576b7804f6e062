"""Rows of a Gaussian kernel matrix, computed on demand and cached.

The values are those that libsvm caches, in single precision. They are computed on vectors, and the few that
lie too near a rounding boundary are computed again in libsvm's way.
"""

# The kernel files that this one imports have the digest aeedd3a4: see `compiled`.

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import borrowing, subroutine, vectorised
from bench._methods.kernels.primitives import exp, i64, u64

# Columns of a row that are computed together, so that their sums stay in the nearest cache.
BLOCK = 1024


class KernelRows(NamedTuple):
    """The Gaussian kernel between n points of p variables, and a cache of its rows."""

    points: Array  # (n, p)
    # (p, n) Less each variable's median. That moves no distance, and makes most indicators zero.
    shifted: Array
    squares: Array  # (n,) of `shifted`
    rounding: Array  # (n,) a point's part in the relative error of a kernel value
    sigma: float
    cache: Array  # (slots, width) the first `width` columns of recent rows
    slot_of: Array  # (n,) -1 for a row that is not in the cache
    row_in: Array  # (slots,)
    last_used: Array  # (slots + 1,) and last, the clock
    sums: Array  # (BLOCK,) scratch
    used_variables: Array  # (p,) scratch
    uncached: Array  # (n - width,) scratch for the rest of a row


@vectorised
def _approximate(kernel: KernelRows, point: int, start: int, values: Array) -> int:
    """Up to BLOCK values of a row. Those that libsvm might round otherwise are NaN; returns their number."""
    end, sums, used = start + len(values), kernel.sums, 0
    for variable in range(len(kernel.shifted)):
        kernel.used_variables[used] = variable
        used += kernel.shifted[variable, point] != 0
    for column in range(len(values)):
        sums[column] = 0.0
    for first in range(0, used - 3, 4):
        a, b = kernel.shifted[kernel.used_variables[first]], kernel.shifted[kernel.used_variables[first + 1]]
        c, d = (
            kernel.shifted[kernel.used_variables[first + 2]],
            kernel.shifted[kernel.used_variables[first + 3]],
        )
        own_a, own_b, own_c, own_d = a[point], b[point], c[point], d[point]
        for column in range(len(values)):
            at = u64(start + column)
            sums[column] += own_a * a[at] + own_b * b[at] + own_c * c[at] + own_d * d[at]
    for last in range(used - used % 4, used):
        a = kernel.shifted[kernel.used_variables[last]]
        own_a = a[point]
        for column in range(len(values)):
            sums[column] += own_a * a[u64(start + column)]
    squares, own_square = kernel.squares[start:end], kernel.squares[point]
    for column in range(len(values)):
        sums[column] = exp(kernel.sigma * (2 * sums[column] - own_square - squares[column]))
    rounding, own_rounding, doubtful = kernel.rounding[start:end], kernel.rounding[point], 0
    for column in range(len(values)):
        error = sums[column] * (own_rounding + rounding[column])
        least, most = np.float32(sums[column] - error), np.float32(sums[column] + error)
        values[column] = most if least == most else np.float32(np.nan)
        doubtful += least != most
    return doubtful


@subroutine
def _compute(kernel: KernelRows, point: int, start: int, values: Array) -> None:
    """Fill `values` with a row of the kernel matrix, from column `start` on."""
    for first in range(0, len(values), BLOCK):
        block = values[first : first + BLOCK]
        if _approximate(kernel, point, start + first, block):
            for column in range(len(block)):
                if math.isnan(block[column]):
                    a, b = kernel.points[point], kernel.points[start + first + column]
                    block[column] = math.exp(-kernel.sigma * (np.dot(a, a) + np.dot(b, b) - 2 * np.dot(a, b)))


@subroutine
def cached_slot(kernel: KernelRows, point: int) -> Any:
    """The slot of a row. A new row takes the slot that was used longest ago."""
    slot = kernel.slot_of[point]
    if slot < 0:
        slot, oldest = 0, kernel.last_used[0]
        for other in range(len(kernel.cache)):
            if kernel.last_used[other] < oldest:
                slot, oldest = other, kernel.last_used[other]
        if oldest:
            kernel.slot_of[kernel.row_in[slot]] = -1
        kernel.slot_of[point], kernel.row_in[slot] = slot, point
        _compute(kernel, point, i64(0), kernel.cache[slot])
    kernel.last_used[-1] += 1
    kernel.last_used[slot] = kernel.last_used[-1]
    return slot


@borrowing
def add_row(kernel: KernelRows, point: int, weight: float, sums: Array) -> None:
    """Add a whole row of the kernel matrix, times `weight`, to `sums`."""
    head = kernel.cache[cached_slot(kernel, point)]
    for column in range(len(head)):
        sums[column] += weight * head[column]
    _compute(kernel, point, len(head), kernel.uncached)
    tail = sums[len(head) :]
    for column in range(len(tail)):
        tail[column] += weight * kernel.uncached[column]
