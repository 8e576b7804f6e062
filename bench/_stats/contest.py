"""Comparison with the best (Gupta's subset selection; Hsu 1984), which gives each pair its one verdict.

A method beats another in a one-sided test at LEVEL / (k - 1). The true best has k - 1 rivals, so the chance
that any of them beats it is at most LEVEL.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench._arrays import Bools, Floats
from bench._stats.estimates import SplitLosses, pooled
from bench._stats.level import LEVEL
from bench._stats.paired import holm, wilcoxon_below_zero_p
from bench._stats.ranks import float_noise

# The sign patterns in which a method loses at most the two closest blocks, or the third closest alone.
_NEAR_SWEEPS = 5


@dataclass(frozen=True)
class Contest:
    # Shape (k, k): the one-sided p-value that the row's method has a lower loss than the column's.
    p: Floats
    # The pairs with this method are judged by a two-sided test with Holm's adjustment instead.
    control: int | None = None

    @cached_property
    def two_sided_p(self) -> Floats:
        return np.asarray(np.minimum(1.0, 2 * np.minimum(self.p, self.p.T)))

    @cached_property
    def adjusted_p(self) -> Floats:
        """Symmetric: the p-value behind each pair's verdict."""
        adjusted = np.minimum(1.0, np.minimum(self.p, self.p.T) * (len(self.p) - 1))
        if self.control is not None:
            others = np.arange(len(self.p)) != self.control
            by_holm = holm(self.two_sided_p[self.control, others])
            adjusted[self.control, others] = adjusted[others, self.control] = by_holm
        return np.asarray(adjusted)

    @cached_property
    def beats(self) -> Bools:
        """Whether the row's method is better than the column's."""
        return np.asarray((self.adjusted_p <= LEVEL) & (self.p < self.p.T))

    @property
    def among_best(self) -> Bools:
        return np.asarray(~self.beats.any(axis=0))

    def verdict(self, method: int, other: int) -> str:
        if self.beats[method, other]:
            return "better"
        return "worse" if self.beats[other, method] else "tie"

    def first_rival(self, method: int) -> int | None:
        """The first method that beats it, if any does."""
        return next(iter(np.flatnonzero(self.beats[:, method]).tolist()), None)


def on_these_datasets(datasets: Sequence[SplitLosses], control: int | None = None) -> Contest:
    """By the corrected t-test of the mean difference, pooled over the data sets."""
    methods = range(len(datasets[0].losses))
    p = [pooled([dataset.mean_gaps(method) for dataset in datasets]).below_zero_p() for method in methods]
    return Contest(np.array(p), control)


def on_similar_datasets(datasets: Sequence[SplitLosses], control: int | None = None) -> Contest:
    """By Wilcoxon's signed-rank test of the data sets' mean differences."""
    slack = float_noise(np.column_stack([np.abs(dataset.losses).mean(axis=1) for dataset in datasets]))
    p = []
    for method in range(len(slack)):
        gaps = np.column_stack([dataset.gaps(method).mean(axis=1) for dataset in datasets])
        noise = np.maximum(slack[method], slack)
        p.append(wilcoxon_below_zero_p(np.where(np.abs(gaps) > noise, gaps, 0.0), noise))
    return Contest(np.array(p), control)


def on_blocks(losses: Floats, control: int | None = None) -> Contest:
    """The same for a table with a row per block and a column per method."""
    return on_similar_datasets([SplitLosses(block[:, None], 1, 1, 1) for block in losses], control)


def fewest_blocks(k: int, *, has_control: bool = False) -> int:
    """With fewer blocks, Wilcoxon's test cannot rule out any of k methods, even one that loses them all."""
    return math.ceil(math.log2((2 if has_control else 1) * (k - 1) / LEVEL))


def ample_blocks(k: int) -> int:
    """With so many blocks, Wilcoxon's test rules out a method even if it wins the two closest."""
    return math.ceil(math.log2(_NEAR_SWEEPS * (k - 1) / LEVEL))


def judge(datasets: Sequence[SplitLosses], control: int | None = None) -> tuple[str | None, Contest | None]:
    """The name and the verdicts of the test with the widest claim that the data support, if there is one."""
    k = len(datasets[0].losses)
    if k < 2:
        return None, None
    can_pool = any(dataset.splits > 1 for dataset in datasets) and all(
        np.isfinite(dataset.means().variance).all() for dataset in datasets
    )
    if len(datasets) >= (ample_blocks(k) if can_pool else fewest_blocks(k, has_control=control is not None)):
        return "wilcoxon", on_similar_datasets(datasets, control)
    return ("corrected_t", on_these_datasets(datasets, control)) if can_pool else (None, None)
