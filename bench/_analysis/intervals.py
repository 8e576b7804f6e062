"""Confidence intervals of mean errors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bench._analysis.grid import Group
from bench._arrays import Floats
from bench._stats.estimates import pooled


def error_interval(groups: Sequence[Group]) -> tuple[Floats, Floats, Floats]:
    """Each pipeline's error averaged over the groups' data sets, with its lower and upper limit.

    The data sets are taken as given: the interval covers the luck of the splits, not that of their choice.
    """
    estimate = pooled([group.errors.means() for group in groups])
    low, high = estimate.interval()
    return estimate.mean, np.maximum(low, 0.0), np.minimum(high, 1.0)
