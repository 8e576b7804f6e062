"""Rank checks that do not depend on a column's unit."""

from __future__ import annotations

import numpy as np
from scipy.linalg.lapack import dpotrf

from bench._arrays import Bools, Floats, Ints

# A variable is dependent when the earlier ones leave less than this share of its variance.
# Sums that were written with six digits, as in the Segment data, still count as exact.
DEPENDENT_BELOW = 1e-10


def varies(values: Floats) -> Bools:
    """Per variable of `values` (variables by rows): is it more than a constant with rounding noise?"""
    high, low = values.max(axis=1), values.min(axis=1)
    return np.asarray(high - low > 1e-13 * np.maximum(np.abs(high), np.abs(low)))


def standardising(values: Floats) -> tuple[Floats, Floats]:
    """Each variable's mean and inverse standard deviation, as columns. A constant is scaled to zero."""
    mean = values.mean(axis=1, keepdims=True)
    deviation = np.sqrt(np.square(values - mean).sum(axis=1, keepdims=True) / max(values.shape[1] - 1, 1))
    return mean, np.divide(1.0, deviation, out=np.zeros_like(mean), where=varies(values)[:, None])


def independent_variables(values: Floats) -> Ints:
    """The variables that are neither constant nor a linear function of earlier ones."""
    mean, inverse_deviation = standardising(values)
    scaled = (values - mean) * inverse_deviation
    left = scaled @ scaled.T / max(values.shape[1] - 1, 1)
    factor, failed = dpotrf(left, lower=True)
    if not failed and (np.diag(factor) ** 2 > DEPENDENT_BELOW).all():
        return np.arange(len(values))
    kept: list[int] = []
    for variable in range(len(values)):
        if left[variable, variable] > DEPENDENT_BELOW and len(kept) < values.shape[1] - 1:
            kept.append(variable)
            later = left[variable + 1 :, variable]
            left[variable + 1 :, variable + 1 :] -= np.outer(later, later / left[variable, variable])
    return np.array(kept, np.int64)
