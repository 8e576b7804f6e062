"""How much a score owes to the choice of its test rows, for any metric."""

from __future__ import annotations

import numpy as np

from bench._arrays import Floats
from bench._methods.metrics.base import Metric
from bench._stats.estimates import jackknife_noise
from bench._store.scores import Tested

PARTS = 20


def row_noise(metric: Metric, tested: Tested) -> Floats:
    """The loss's `jackknife_noise`; empty if it cannot be had. A group's rows are left out together.

    All jobs of a split have the same parts, so that their noise can be subtracted.
    """
    parts = np.unique(tested.groups, return_inverse=True)[1] % PARTS
    try:
        scores = [metric.score(tested.predictions.take(parts != part)) for part in np.unique(parts)]
    except Exception:
        # A user's function may refuse these rows, or be absent from an imported study.
        return np.empty(0)
    if len(scores) < 2 or None in scores:
        return np.empty(0)
    return metric.loss(1.0) * jackknife_noise(np.array(scores))
