"""A quick test of whether a column explains a model's residuals."""

from __future__ import annotations

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import vectorised

_BINS = 16
_SAMPLE = 128


@vectorised
def binned_gain(values: Array, residuals: Array) -> float:
    """Return the z-score of a chi-squared test that the residuals have the mean 0 in each quantile bin.

    `residuals` is rows by outcomes. A value that equals a bin's edge, as a frequent one does, has a bin of
    its own, and so has a missing one. Each bin's variance is estimated from its own rows.
    """
    sample = values[:: max(1, len(values) // _SAMPLE)]
    sample = np.sort(sample[np.isfinite(sample)])
    if len(sample) < _BINS:
        return 0.0
    edges = sample[np.arange(_BINS) * len(sample) // _BINS]
    # Counting the edges below a value runs on vectors, which a binary search does not.
    bins = np.empty(len(values), np.uint8)
    for row in range(len(values)):
        position = np.int64(0)
        for edge in range(_BINS):
            position += np.int64(values[row] > edges[edge]) + np.int64(values[row] >= edges[edge])
        bins[row] = position if np.isfinite(values[row]) else 2 * _BINS + 1
    statistic = degrees = 0.0
    for outcome in range(residuals.shape[1]):
        sums, squares = np.zeros(2 * _BINS + 2), np.zeros(2 * _BINS + 2)
        for row in range(len(values)):
            sums[bins[row]] += residuals[row, outcome]
            squares[bins[row]] += residuals[row, outcome] ** 2
        # The ridge keeps a bin of tiny residuals from counting.
        ridge = squares.sum() / 200 + 1e-30
        for index in range(len(sums)):
            statistic += sums[index] ** 2 / (squares[index] + ridge)
            degrees += squares[index] / (squares[index] + ridge)
    return float((statistic - degrees) / np.sqrt(2 * degrees + 1e-30))
