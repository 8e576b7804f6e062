"""The Pareto front of loss against time."""

from __future__ import annotations

import numpy as np

from bench._arrays import Bools, Floats
from bench._stats.ranks import rank_rows


def pareto_front(losses: Floats, seconds: Floats, eligible: Bools) -> Bools:
    """The eligible methods that no eligible other beats in one respect while matching them in the other."""
    eligible = eligible & ~np.isnan(seconds)
    level = rank_rows(losses)
    matches = (level[:, None] <= level) & (seconds[:, None] <= seconds)
    beats = matches & ~matches.T
    return np.asarray(eligible & ~beats[eligible].any(axis=0))
