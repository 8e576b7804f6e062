"""Confidence intervals of mean errors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import stats

from bench._analysis.grid import Group
from bench._analysis.level import LEVEL
from bench._analysis.paired import corrected_variance
from bench._arrays import Floats


def error_interval(groups: Sequence[Group]) -> tuple[Floats, Floats, Floats]:
    """Each pipeline's error averaged over the groups' data sets, with its lower and upper limit.

    The data sets are taken as given: the interval covers the luck of the splits, not that of their choice.
    """
    mean = np.mean([group["error"].mean(axis=1) for group in groups], axis=0)
    variances = np.array([_variance(group) for group in groups])
    freedom = np.array([[len(group.iterations) - 1 or group.typical("test_rows")] for group in groups])
    total = variances.sum(axis=0)
    # Welch and Satterthwaite's degrees of freedom of a sum of variances.
    pooled = np.divide(total**2, (variances**2 / freedom).sum(axis=0), np.ones(len(total)), where=total > 0)
    margin = stats.t.isf(LEVEL / 2, pooled) * np.sqrt(total) / len(groups)
    return mean, np.maximum(mean - margin, 0.0), np.minimum(mean + margin, 1.0)


def _variance(group: Group) -> Floats:
    errors, test_rows = group["error"], group.typical("test_rows")
    if len(group.iterations) > 1:
        return corrected_variance(errors, test_rows, group.typical("train_rows"))
    # One split has only its test rows to go by. Agresti and Coull's four rows keep an error of 0 uncertain.
    share = (errors[:, 0] * test_rows + 2) / (test_rows + 4)
    return share * (1 - share) / (test_rows + 4)
