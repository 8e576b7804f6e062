"""Standardisation and collinearity checks that do not depend on a column's unit.

`values` is variables by rows throughout.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg.lapack import dpotrf

from bench._arrays import Bools, Floats, Ints

# A variable is dependent when the earlier ones leave less than this share of its variance.
# Sums that were written with six digits, as in the Segment data, still count as exact.
DEPENDENT_BELOW = 1e-10


def varies(values: Floats) -> Bools:
    """Return for each variable whether it varies by more than rounding noise."""
    high, low = values.max(axis=1), values.min(axis=1)
    return np.asarray(high - low > 1e-13 * np.maximum(np.abs(high), np.abs(low)))


def standardising(values: Floats) -> tuple[Floats, Floats]:
    """Return each variable's mean and inverse standard deviation, as columns. A constant gets 0."""
    mean = values.mean(axis=1, keepdims=True)
    deviation = np.sqrt(np.square(values - mean).sum(axis=1, keepdims=True) / max(values.shape[1] - 1, 1))
    return mean, np.divide(1.0, deviation, out=np.zeros_like(mean), where=varies(values)[:, None])


def independent_variables(values: Floats) -> Ints:
    """Return the indices of the variables that are neither constant nor collinear with earlier ones.

    This is a Cholesky factorisation of the correlation matrix that skips the pivots which are too small.
    """
    mean, inverse_deviation = standardising(values)
    scaled = (values - mean) * inverse_deviation
    residual = scaled @ scaled.T / max(values.shape[1] - 1, 1)
    factor, failed = dpotrf(residual, lower=True)
    if not failed and (np.diag(factor) ** 2 > DEPENDENT_BELOW).all():
        return np.arange(len(values))
    kept: list[int] = []
    for variable in range(len(values)):
        if residual[variable, variable] > DEPENDENT_BELOW and len(kept) < values.shape[1] - 1:
            kept.append(variable)
            later = residual[variable + 1 :, variable]
            residual[variable + 1 :, variable + 1 :] -= np.outer(later, later / residual[variable, variable])
    return np.array(kept, np.int64)
