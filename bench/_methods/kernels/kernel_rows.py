"""Rows of a Gaussian kernel matrix, computed on demand and kept in an LRU cache.

The values are those that libsvm (Chang and Lin 2011) caches, in single precision. They are computed on
vectors, and the few that lie too near a rounding boundary are computed again in libsvm's way.
"""

# The kernel files that this one imports have the digest 892a80b6: see `compiled`.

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
    """Compute up to BLOCK values of a row, and return how many of them are uncertain.

    A value is uncertain, and set to NaN, if libsvm might round it differently.
    """
    end = start + len(values)
    sums = kernel.sums
    # Variables in which the point is zero add nothing to its dot products.
    used = 0
    for variable in range(len(kernel.shifted)):
        kernel.used_variables[used] = variable
        used += kernel.shifted[variable, point] != 0
    for column in range(len(values)):
        sums[column] = 0.0
    for first in range(0, used - 3, 4):
        a = kernel.shifted[kernel.used_variables[first]]
        b = kernel.shifted[kernel.used_variables[first + 1]]
        c = kernel.shifted[kernel.used_variables[first + 2]]
        d = kernel.shifted[kernel.used_variables[first + 3]]
        point_a, point_b, point_c, point_d = a[point], b[point], c[point], d[point]
        for column in range(len(values)):
            other = u64(start + column)
            sums[column] += point_a * a[other] + point_b * b[other] + point_c * c[other] + point_d * d[other]
    for last in range(used - used % 4, used):
        a = kernel.shifted[kernel.used_variables[last]]
        point_a = a[point]
        for column in range(len(values)):
            sums[column] += point_a * a[u64(start + column)]
    squares, point_square = kernel.squares[start:end], kernel.squares[point]
    for column in range(len(values)):
        sums[column] = exp(kernel.sigma * (2 * sums[column] - point_square - squares[column]))
    rounding, point_rounding = kernel.rounding[start:end], kernel.rounding[point]
    uncertain = 0
    for column in range(len(values)):
        error = sums[column] * (point_rounding + rounding[column])
        lower, upper = np.float32(sums[column] - error), np.float32(sums[column] + error)
        values[column] = upper if lower == upper else np.float32(np.nan)
        uncertain += lower != upper
    return uncertain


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
    """Return the cache slot of a row. A new row is computed, and evicts the least recently used one."""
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
