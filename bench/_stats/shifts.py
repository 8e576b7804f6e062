"""Whether one method's losses or times moved between two runs on the same splits."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from bench._arrays import Floats
from bench._stats.estimates import FEWEST_SPLITS_FOR_T, SplitLosses
from bench._stats.ranks import difference

# The least standard deviation of a log time ratio that is assumed for few splits.
_ASSUMED_TIME_SPREAD = 0.25


def loss_shift_p(before: SplitLosses, after: SplitLosses, *, are_shares: bool) -> float | None:
    """Two-sided. `are_shares` says that a loss, without its sign, is a share of the test rows."""
    gaps, _ = difference(after.losses, before.losses)
    by_rows = sum(math.nan if side.row_variance is None else side.row_variance[0] for side in (before, after))
    if after.splits >= FEWEST_SPLITS_FOR_T or (math.isnan(by_rows) and after.splits > 1):
        return max(float(side.corrected_mean(gaps).two_sided_p()[0]) for side in (before, after))
    if gaps.min() < 0 < gaps.max():
        return 1.0
    # The splits overlap, so together they count as no more than the test rows of one.
    if are_shares:
        return _fisher_p(before, after)
    return None if math.isnan(by_rows) else float(2 * special.ndtr(-abs(gaps.mean()) / math.sqrt(by_rows)))


def _fisher_p(*sides: SplitLosses) -> float:
    # It is slow to import, and only a changed study with few splits comes here.
    from scipy.stats import fisher_exact

    shares = [(abs(side.losses.mean()), side.test_rows) for side in sides]
    return float(
        fisher_exact([[round(share * rows), round((1 - share) * rows)] for share, rows in shares]).pvalue
    )


def ratio_beyond_p(ratios: Floats, margin: float) -> float:
    """The p-value that ratios of times lie beyond `margin`."""
    excess, n = np.log(ratios / margin), len(ratios)
    if excess.mean() <= 0:
        return 1.0
    spread = float(excess.std(ddof=1)) if n > 1 else 0.0
    if n >= FEWEST_SPLITS_FOR_T and spread > 0:
        return float(2 * special.stdtr(n - 1, -excess.mean() / spread * math.sqrt(n)))
    return float(2 * special.ndtr(-excess.mean() / max(spread, _ASSUMED_TIME_SPREAD) * math.sqrt(n)))
