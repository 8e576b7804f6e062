"""Multiple comparison with the best (Gupta's subset selection; Hsu 1984): one verdict for each pair.

A method beats another in a one-sided test at the Bonferroni level ALPHA / (k - 1). The true best has k - 1
rivals, so the probability that any of them beats it is at most ALPHA. The divisor is never below three, or
one of two equal methods would win too often.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bench._arrays import Bools, Floats
from bench._stats import ALPHA, bonferroni_divisor
from bench._stats.estimates import Estimate, pooled
from bench._stats.paired import SignedRanks
from bench._stats.ranks import float_tolerance
from bench._stats.split_losses import PairedTest, SplitLosses

# The sign patterns with a signed-rank sum of at most 3: a method wins no block, one or both of the two with
# the smallest differences, or the third smallest alone.
_EXTREME_SIGN_PATTERNS = 5
# Wilcoxon's test generalises to other data sets like these. The others are about these, pooled, and
# `pooled_t` stands for data sets whose paired tests differ.
Test = Literal["wilcoxon", "pooled_t"] | PairedTest


@dataclass(frozen=True)
class MultipleComparison:
    """The tests of k methods against each other.

    Matrices have shape (k, k), and say how the row's method does against the column's.
    """

    test: Test
    datasets: Sequence[SplitLosses]
    # The region of practical equivalence: the largest difference that does not matter.
    rope: float
    # The one-sided p-value that the row's loss is lower.
    p: Floats
    # The one-sided p-value that it is not higher by the rope or more.
    non_inferiority_p: Floats
    # By how much its mean loss is lower.
    gains: Floats

    @classmethod
    def of(cls, test: Test, datasets: Sequence[SplitLosses], rope: float = 0.0) -> MultipleComparison:
        """Compare every method with every other by the given test."""
        k = len(datasets[0].losses)
        p = np.empty((k, k))
        non_inferiority_p = np.ones((k, k))
        gains = np.empty((k, k))
        for method in range(k):
            differences = _differences(test, datasets, method)
            gains[method] = _gains(datasets, method)
            p[method] = _one_sided_p(differences, gains[method])
            if rope:
                non_inferiority_p[method] = _one_sided_p(differences, gains[method], rope)
        return cls(test, datasets, rope, p, non_inferiority_p, gains)

    def reordered(self, order: Sequence[int]) -> MultipleComparison:
        """Return the same comparison with the methods in another order."""
        index = np.ix_(order, order)
        return MultipleComparison(
            test=self.test,
            datasets=[dataset.only(order) for dataset in self.datasets],
            rope=self.rope,
            p=self.p[index],
            non_inferiority_p=self.non_inferiority_p[index],
            gains=self.gains[index],
        )

    @property
    def _divisor(self) -> int:
        return bonferroni_divisor(len(self.p))

    @cached_property
    def adjusted_p(self) -> Floats:
        """The Bonferroni-adjusted p-value that the two differ. It is symmetric."""
        return np.asarray(np.minimum(1.0, np.minimum(self.p, self.p.T) * self._divisor))

    @cached_property
    def equivalent(self) -> Bools:
        """Which pairs are shown to lie within the rope, by two one-sided tests (TOST)."""
        tost_p = np.maximum(self.non_inferiority_p, self.non_inferiority_p.T)
        return np.asarray(tost_p * self._divisor <= ALPHA)

    @cached_property
    def leads(self) -> Bools:
        """Whether the row is significantly better than the column, by however little."""
        return np.asarray((self.adjusted_p <= ALPHA) & (self.p < self.p.T))

    @cached_property
    def beats(self) -> Bools:
        """Whether the row is significantly better than the column, and by more than the rope."""
        if not self.rope:
            return self.leads
        return np.asarray(self.leads & (self.gains > self.rope) & ~self.equivalent)

    @cached_property
    def among_best(self) -> Bools:
        """Which methods no other beats."""
        return np.asarray(~self.beats.any(axis=0))

    def verdict(self, method: int, other: int) -> Literal["better", "worse", "equivalent", "tie"]:
        if self.beats[method, other]:
            return "better"
        if self.beats[other, method]:
            return "worse"
        return "equivalent" if self.equivalent[method, other] else "tie"

    def gain_interval(self, method: int, other: int) -> tuple[float, float]:
        """Return the confidence interval of the gain of `method` over `other`, by inverting the test.

        Its level is `interval_level`. It is widened to hold the plain mean, which a test need not go by.
        """
        pair = [dataset.only([method, other]) for dataset in self.datasets]
        alpha = ALPHA / self._divisor
        largest_deficit = max(_differences(self.test, pair, 0).upper_limit(alpha)[1], -_gains(pair, 0)[1])
        largest_gain = max(_differences(self.test, pair, 1).upper_limit(alpha)[0], -_gains(pair, 1)[0])
        # Subtracting from 0 avoids -0.0.
        return 0.0 - float(largest_deficit), float(largest_gain)


def _differences(test: Test, datasets: Sequence[SplitLosses], method: int) -> Estimate | SignedRanks:
    """Return the method's loss minus each method's, in the form that the test needs."""
    if test != "wilcoxon":
        return pooled([dataset.mean_differences(method) for dataset in datasets])
    magnitudes = np.column_stack([np.abs(dataset.losses).mean(axis=1) for dataset in datasets])
    tolerance = float_tolerance(magnitudes)
    differences = np.column_stack([dataset.differences(method).mean(axis=1) for dataset in datasets])
    return SignedRanks(differences, np.maximum(tolerance[method], tolerance))


def _gains(datasets: Sequence[SplitLosses], method: int) -> Floats:
    """Return by how much the method's mean loss is lower than each method's."""
    return np.asarray(-np.mean([dataset.differences(method).mean(axis=1) for dataset in datasets], axis=0))


def _one_sided_p(differences: Estimate | SignedRanks, gains: Floats, limit: float = 0.0) -> Floats:
    """Return the p-values that the differences are below the limit.

    A t-test may weigh rows or periods otherwise than the mean scores do. It must not contradict those.
    """
    p = differences.below_p(limit)
    return p if isinstance(differences, SignedRanks) else np.where(-gains < limit, p, np.maximum(p, 0.5))


def min_blocks(k: int) -> int:
    """Return the fewest blocks with which Wilcoxon's test can rule out a method that loses them all."""
    return math.ceil(math.log2(bonferroni_divisor(k) / ALPHA))


def blocks_to_generalise(k: int) -> int:
    """Return the fewest blocks with which Wilcoxon's test rules out a method that wins the two closest."""
    return math.ceil(math.log2(_EXTREME_SIGN_PATTERNS * bonferroni_divisor(k) / ALPHA))


def choose_test(datasets: Sequence[SplitLosses]) -> Test | None:
    """Return the test with the most general claim that the data support, or None if they support none."""
    k = len(datasets[0].losses)
    can_pool = all(np.isfinite(dataset.means().variance).all() for dataset in datasets)
    has_several_splits = any(dataset.n_splits > 1 for dataset in datasets)
    needed = blocks_to_generalise(k) if can_pool and has_several_splits else min_blocks(k)
    if len(datasets) >= needed:
        return "wilcoxon"
    if not can_pool:
        return None
    tests = {dataset.test for dataset in datasets}
    return tests.pop() if len(tests) == 1 else "pooled_t"


def compare_with_best(datasets: Sequence[SplitLosses], rope: float = 0.0) -> MultipleComparison | None:
    """Compare all methods by the test that suits the data. None for a single method, or without a test."""
    if len(datasets[0].losses) < 2:
        return None
    test = choose_test(datasets)
    return None if test is None else MultipleComparison.of(test, datasets, rope)


def beats_reference(datasets: Sequence[SplitLosses]) -> Bools | None:
    """Return whether each method beats the last one, at the level of a comparison of them all.

    The result has no entry for the last method, and is None if the data support no test.
    """
    test = choose_test(datasets)
    if test is None:
        return None
    k = len(datasets[0].losses)
    reference = k - 1
    beats = np.empty(reference, dtype=bool)
    for method in range(reference):
        pair = [dataset.only([method, reference]) for dataset in datasets]
        p = _one_sided_p(_differences(test, pair, 0), _gains(pair, 0))
        beats[method] = p[1] * bonferroni_divisor(k) <= ALPHA
    return beats
