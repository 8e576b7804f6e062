"""Compiled concentration steps (C-steps) of Fast MCD (Rousseeuw and Van Driessen 1999).

`points` is (n, p) and `columns` its transpose, both standardised. An estimate is a mean and a
whitening matrix W, with W'W the inverse covariance.
"""

from __future__ import annotations

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import subroutine, vectorised

EXACT_FIT = -np.inf
_u64 = np.uint64


@vectorised
def estimate(
    points: Array,
    subset: Array,
    centred: Array,
    factor: Array,
    mean: Array,
    whitening: Array,
    tolerance: float,
) -> float:
    """Estimate the mean and whitening matrix of the rows `subset`, and return the log determinant.

    The covariance is factored by Cholesky's method. If it is singular within `tolerance`, this returns
    EXACT_FIT and leaves `mean` and `whitening` as they were. `centred` and `factor` are scratch.
    """
    size, p = len(subset), points.shape[1]
    centre = factor[p]
    for j in range(p):
        centre[j] = 0.0
    for row in subset:
        for j in range(p):
            centre[j] += points[row, j]
    for j in range(p):
        centre[j] /= size
    for index in range(size):
        for j in range(p):
            centred[index, j] = points[subset[index], j] - centre[j]
    np.dot(centred[:size].T, centred[:size], factor[:p])
    determinant, log_determinant = 1.0, 0.0
    for i in range(p):
        variance = factor[i, i] / (size - 1)
        for j in range(i + 1):
            residual = factor[i, j] / (size - 1)
            for k in range(j):
                residual -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = residual * factor[j, j]
            elif residual <= tolerance * variance or variance <= tolerance * tolerance:
                return EXACT_FIT
            else:
                # The diagonal holds inverses.
                factor[i, i] = 1.0 / np.sqrt(residual)
                determinant *= residual
                if not 1e-200 < determinant < 1e200:
                    log_determinant += np.log(determinant)
                    determinant = 1.0
    # The whitening matrix is the inverse of the factor, by forward substitution.
    for i in range(p):
        mean[i] = centre[i]
        for j in range(p):
            whitening[i, j] = 0.0
        whitening[i, i] = factor[i, i]
        for k in range(i):
            weight = factor[i, k] * factor[i, i]
            for j in range(k + 1):
                whitening[i, j] -= weight * whitening[k, j]
    return log_determinant + np.log(determinant)  # type: ignore[no-any-return]


@vectorised
def _distances(columns: Array, mean: Array, whitening: Array, whitened: Array, distances: Array) -> None:
    """Fill `distances` with each row's squared Mahalanobis distance. `whitened` is scratch."""
    p, n = columns.shape
    np.dot(whitening, columns, whitened)
    for row in range(n):
        distances[row] = 0.0
    for i in range(p):
        shift = 0.0
        for j in range(i + 1):
            shift += whitening[i, j] * mean[j]
        for row in range(n):
            distances[row] += (whitened[i, row] - shift) ** 2


@subroutine
def _nearest(bits: Array, subset: Array, is_inside: Array) -> bool:
    """Fill all but the last entry of `subset` with the nearest rows, in row order. Earlier rows win ties.

    Marks them in `is_inside`, and returns whether that changed. The cut is found by bisection on the
    distances' `bits`: each count runs on vectors, which beats quickselect.
    """
    size = len(subset) - 1
    low, high = bits[0], bits[0]
    for row in range(len(bits)):
        low, high = min(low, bits[row]), max(high, bits[row])
    while low < high:
        middle = low + (high - low) // 2
        within = 0
        for row in range(len(bits)):
            within += bits[row] <= middle
        if within < size:
            low = middle + 1
        else:
            high = middle
            if within == size:
                break
    ties = size
    for row in range(len(bits)):
        ties -= bits[row] < high
    taken, changed = 0, False
    for row in range(len(bits)):
        subset[_u64(taken)] = row
        tied = bits[row] == high
        inside = (bits[row] < high) | (tied & (ties > 0))
        changed |= inside != is_inside[row]
        is_inside[row] = inside
        taken += inside
        ties -= tied
    return changed


@vectorised
def start(points: Array, shuffles: Array, means: Array, whitenings: Array, tolerance: float) -> None:
    """Estimate a start from the first p + 1 rows of each shuffle, adding rows while it is singular."""
    n, p = points.shape
    centred, factor = np.empty((n, p)), np.empty((p + 1, p))
    for candidate in range(len(shuffles)):
        size = p + 1
        while (
            estimate(
                points,
                shuffles[candidate, :size],
                centred,
                factor,
                means[candidate],
                whitenings[candidate],
                tolerance,
            )
            == EXACT_FIT
            and size < n
        ):
            size = min(n, size + 1 + (size - p) // 4)


@vectorised
def concentrate(
    points: Array,
    columns: Array,
    h: int,
    steps: int,
    means: Array,
    whitenings: Array,
    scores: Array,
    tolerance: float,
) -> None:
    """Improve each estimate by up to `steps` C-steps. `scores` gets the log determinants.

    The first exact fit ends the work, as no estimate can beat it.
    """
    n, p = points.shape
    centred, factor, whitened = np.empty((h, p)), np.empty((p + 1, p)), np.empty((p, n))
    distances, bits = np.empty(n), np.empty(n, np.int64)
    subset, is_inside = np.empty(h + 1, np.uint32), np.empty(n, np.bool_)
    for candidate in range(len(means)):
        scores[candidate] = np.inf
    for candidate in range(len(means)):
        for step in range(steps):
            _distances(columns, means[candidate], whitenings[candidate], whitened, distances)
            for row in range(n):
                bits[row] = np.float64(distances[row]).view(np.int64)
            if not _nearest(bits, subset, is_inside) and step > 0:
                break
            previous_score = scores[candidate]
            scores[candidate] = estimate(
                points, subset[:h], centred, factor, means[candidate], whitenings[candidate], tolerance
            )
            if scores[candidate] == EXACT_FIT:
                return
            if scores[candidate] >= previous_score:
                break
