"""Comparison with the best (Gupta's subset selection; Hsu 1984), which gives each pair its one verdict.

A method beats another in a one-sided test at LEVEL / (k - 1). The true best has k - 1 rivals, so the chance
that any of them beats it is at most LEVEL. It is never shared among fewer than three tests,
or one of two equals would win too often.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bench._arrays import Bools, Floats
from bench._stats import ALPHA
from bench._stats.estimates import Estimate, SplitLosses, pooled
from bench._stats.paired import SignedRanks
from bench._stats.ranks import float_noise

# The sign patterns in which a method loses at most the two closest blocks, or the third closest alone.
_NEAR_SWEEPS = 5
# Wilcoxon's claim is about other data sets like these. The others' is about these, pooled.
Test = Literal["wilcoxon", "corrected_t", "paired_rows"]


@dataclass(frozen=True)
class MultipleComparison:
    """Matrices have shape (k, k), and say how the row's method does against the column's."""

    test: Test
    datasets: Sequence[SplitLosses]
    # The largest difference that does not matter.
    rope: float
    # The one-sided p-values that the row's loss is lower, and that it is not higher by the rope or more.
    p: Floats
    within_p: Floats
    leads: Floats

    @classmethod
    def of(cls, test: Test, datasets: Sequence[SplitLosses], rope: float = 0.0) -> MultipleComparison:
        rows = []
        for method in range(len(datasets[0].losses)):
            gaps = _gaps(test, datasets, method)
            rows.append((gaps.below_p(), gaps.below_p(rope) if rope else np.ones(len(gaps.mean)), -gaps.mean))
        return cls(test, datasets, rope, *np.swapaxes(rows, 0, 1))

    def in_order(self, order: Sequence[int]) -> MultipleComparison:
        matrices = (each[np.ix_(order, order)] for each in (self.p, self.within_p, self.leads))
        return MultipleComparison(
            self.test, [each.only(order) for each in self.datasets], self.rope, *matrices
        )

    @cached_property
    def adjusted_p(self) -> Floats:
        """Symmetric: the p-value that the two differ."""
        return np.asarray(np.minimum(1.0, np.minimum(self.p, self.p.T) * tries(len(self.p))))

    @cached_property
    def equivalent(self) -> Bools:
        return np.asarray(np.maximum(self.within_p, self.within_p.T) * tries(len(self.p)) <= ALPHA)

    @cached_property
    def beats(self) -> Bools:
        matters = (self.leads > self.rope) & ~self.equivalent if self.rope else True
        return np.asarray((self.adjusted_p <= ALPHA) & (self.p < self.p.T) & matters)

    @cached_property
    def among_best(self) -> Bools:
        return np.asarray(~self.beats.any(axis=0))

    def verdict(self, method: int, other: int) -> Literal["better", "worse", "equivalent", "tie"]:
        if self.beats[method, other] or self.beats[other, method]:
            return "better" if self.beats[method, other] else "worse"
        return "equivalent" if self.equivalent[method, other] else "tie"

    def gain_interval(self, method: int, other: int) -> tuple[float, float]:
        """The gains of `method` over `other` that the test does not reject."""
        pair, level = [each.only([method, other]) for each in self.datasets], ALPHA / tries(len(self.p))
        behind, ahead = (_gaps(self.test, pair, side).upper_limit(level)[1 - side] for side in (0, 1))
        return 0.0 - float(behind), float(ahead)


def _gaps(test: Test, datasets: Sequence[SplitLosses], method: int) -> Estimate | SignedRanks:
    if test != "wilcoxon":
        return pooled([dataset.mean_gaps(method) for dataset in datasets])
    slack = float_noise(np.column_stack([np.abs(dataset.losses).mean(axis=1) for dataset in datasets]))
    gaps = np.column_stack([dataset.gaps(method).mean(axis=1) for dataset in datasets])
    return SignedRanks(gaps, np.maximum(slack[method], slack))


def tries(k: int) -> int:
    """Among how many one-sided tests the level is shared."""
    return max(3, k - 1)


def fewest_blocks(k: int) -> int:
    """With fewer blocks, Wilcoxon's test cannot rule out any of k methods, even one that loses them all."""
    return math.ceil(math.log2(tries(k) / ALPHA))


def ample_blocks(k: int) -> int:
    """With so many blocks, Wilcoxon's test rules out a method even if it wins the two closest."""
    return math.ceil(math.log2(_NEAR_SWEEPS * tries(k) / ALPHA))


def widest_test(datasets: Sequence[SplitLosses]) -> Test | None:
    """The test with the widest claim that the data support, if there is one."""
    k = len(datasets[0].losses)
    can_pool = all(np.isfinite(dataset.means().variance).all() for dataset in datasets)
    has_splits = any(dataset.splits > 1 for dataset in datasets)
    if len(datasets) >= (ample_blocks(k) if can_pool and has_splits else fewest_blocks(k)):
        return "wilcoxon"
    return ("corrected_t" if has_splits else "paired_rows") if can_pool else None


def judge(datasets: Sequence[SplitLosses], rope: float = 0.0) -> MultipleComparison | None:
    test = widest_test(datasets) if len(datasets[0].losses) > 1 else None
    return test and MultipleComparison.of(test, datasets, rope)


def beats_reference(datasets: Sequence[SplitLosses], rope: float) -> Bools | None:
    """Whether each method but the last beats the last, as in a contest of them all."""
    test, last = widest_test(datasets), len(datasets[0].losses) - 1
    if test is None:
        return None
    gaps = [_gaps(test, [each.only([method, last]) for each in datasets], 0) for method in range(last)]
    p, leads = np.transpose([(each.below_p()[1], -each.mean[1]) for each in gaps])
    return np.asarray((p * tries(last + 1) <= ALPHA) & (leads > rope if rope else True))
