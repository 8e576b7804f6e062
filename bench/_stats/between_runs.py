"""Tests of whether one method's loss or time differs between two runs."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from bench._arrays import Floats
from bench._stats.ranks import difference
from bench._stats.split_losses import MIN_SPLITS_FOR_T, SplitLosses

# The least standard deviation of a log time ratio that is assumed for few splits.
_MIN_LOG_TIME_SD = 0.25


def loss_shift_p(before: SplitLosses, after: SplitLosses, *, are_proportions: bool) -> float | None:
    """Return the two-sided p-value that the loss has changed, or None if no test applies.

    With enough splits this is the corrected t-test. With few it is a test on the test rows: Fisher's exact
    test if a loss, without its sign, is a proportion of them, and else a z-test.
    """
    differences, _ = difference(after.losses, before.losses)
    row_variance = _row_variance(before) + _row_variance(after)
    if after.n_splits >= MIN_SPLITS_FOR_T or (math.isnan(row_variance) and after.n_splits > 1):
        # The two runs may have splits of other sizes. The more cautious correction counts.
        return max(float(run.corrected_mean(differences).two_sided_p()[0]) for run in (before, after))
    if differences.min() < 0 < differences.max():
        return 1.0
    # The splits overlap, so together they count as no more than the test rows of one.
    if are_proportions:
        return _fisher_p(before, after)
    if math.isnan(row_variance):
        return None
    return float(2 * special.ndtr(-abs(differences.mean()) / math.sqrt(row_variance)))


def _row_variance(run: SplitLosses) -> float:
    return math.nan if run.row_variance is None else float(run.row_variance[0])


def _fisher_p(before: SplitLosses, after: SplitLosses) -> float:
    """Return the p-value of Fisher's exact test on the wrong and right test rows of a mean split."""
    # It is slow to import, and only a changed study with few splits comes here.
    from scipy.stats import fisher_exact

    counts = []
    for run in (before, after):
        proportion = abs(run.losses.mean())
        counts.append([round(proportion * run.test_rows), round((1 - proportion) * run.test_rows)])
    return float(fisher_exact(counts).pvalue)


def ratio_beyond_p(ratios: Floats, margin: float) -> float:
    """Return the p-value that ratios of times exceed `margin`, by a t-test of their logarithms.

    With few splits it is a z-test with a least standard deviation.
    """
    excess = np.log(ratios / margin)
    n = len(ratios)
    if excess.mean() <= 0:
        return 1.0
    sd = float(excess.std(ddof=1)) if n > 1 else 0.0
    if n >= MIN_SPLITS_FOR_T and sd > 0:
        return float(2 * special.stdtr(n - 1, -excess.mean() / sd * math.sqrt(n)))
    return float(2 * special.ndtr(-excess.mean() / max(sd, _MIN_LOG_TIME_SD) * math.sqrt(n)))
