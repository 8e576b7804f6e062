"""The Pareto front of loss against time."""

from __future__ import annotations

import numpy as np

from bench._arrays import Bools, Floats
from bench._stats.ranks import rank_rows


def pareto_front(losses: Floats, seconds: Floats, eligible: Bools) -> Bools:
    """Return which of the eligible methods no other eligible one dominates in loss and time."""
    eligible = eligible & ~np.isnan(seconds)
    # Ranks, so that rounding errors do not part equal losses.
    loss_ranks = rank_rows(losses)
    is_no_worse = (loss_ranks[:, None] <= loss_ranks) & (seconds[:, None] <= seconds)
    dominates = is_no_worse & ~is_no_worse.T
    return np.asarray(eligible & ~dominates[eligible].any(axis=0))
