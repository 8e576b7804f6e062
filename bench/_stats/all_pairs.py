"""The tests of all pairs that papers print: within one data set, and across several."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench._arrays import Bools, Floats, Ints
from bench._stats import ALPHA, paired, ranks
from bench._stats.estimates import SplitLosses


@dataclass(frozen=True)
class SplitTests:
    """Arrays over pairs are in `np.triu_indices` order. A verdict is 1 if the first is better, -1 or 0."""

    friedman: ranks.Omnibus
    rank_sum_gap: Floats
    paper_p: Floats
    paper_verdict: Ints
    corrected_p: Floats
    corrected_holm_p: Floats
    holm_verdict: Ints


def split_tests(dataset: SplitLosses) -> SplitTests:
    """For two or more methods and splits."""
    ranked = ranks.rank_rows(dataset.losses.T)
    friedman, gaps, paper_p = ranks.friedman(ranked), ranks.rank_sum_gaps(ranked), ranks.nemenyi_p(ranked)
    differences = dataset.corrected_mean(ranks.pair_differences(dataset.losses.T)[0])
    corrected_p = differences.two_sided_p()
    holm_p = paired.holm(corrected_p)
    paper_differs = (paper_p <= ALPHA) & (friedman.p <= ALPHA)
    paper_verdict = -np.sign(gaps).astype(np.int64) * paper_differs
    holm_verdict = -np.sign(differences.mean).astype(np.int64) * (holm_p <= ALPHA)
    return SplitTests(friedman, gaps, paper_p, paper_verdict, corrected_p, holm_p, holm_verdict)


def unbeaten(verdicts: Ints, k: int) -> Bools:
    first, second = np.triu_indices(k, 1)
    return np.asarray(~np.isin(np.arange(k), np.concatenate([second[verdicts > 0], first[verdicts < 0]])))


@dataclass(frozen=True)
class AcrossBlocks:
    """Arrays over pairs are in `np.triu_indices` order."""

    mean_ranks: Floats
    friedman: ranks.Omnibus
    iman_davenport: ranks.Omnibus
    critical_difference: float
    nemenyi_p: Floats
    wilcoxon_p: Floats
    wilcoxon_holm_p: Floats
    wilcoxon_floor: float
    blocks_needed: int

    @property
    def wilcoxon_can_decide(self) -> bool:
        return self.wilcoxon_floor <= ALPHA

    @property
    def differs(self) -> Bools:
        """Which pairs differ: by Wilcoxon with Holm where that can reject at all, else by Nemenyi."""
        return (self.wilcoxon_holm_p if self.wilcoxon_can_decide else self.nemenyi_p) <= ALPHA


def across_blocks(scores: Floats) -> AcrossBlocks:
    """`scores` has two or more rows (blocks) and columns (methods); lower is better."""
    n, k = scores.shape
    ranked = ranks.rank_rows(scores)
    # One method at a time, since all pairs at once would take k * k * n numbers many times over.
    wilcoxon_p = np.concatenate(
        [
            paired.wilcoxon_p(*ranks.difference(scores.T[first], scores.T[first + 1 :]))
            for first in range(k - 1)
        ]
    )
    return AcrossBlocks(
        mean_ranks=ranked.mean(axis=0),
        friedman=ranks.friedman(ranked),
        iman_davenport=ranks.iman_davenport(ranked),
        critical_difference=ranks.critical_difference(n, k),
        nemenyi_p=ranks.nemenyi_p(ranked),
        wilcoxon_p=wilcoxon_p,
        wilcoxon_holm_p=paired.holm(wilcoxon_p),
        wilcoxon_floor=paired.wilcoxon_floor(n, k),
        blocks_needed=paired.blocks_needed(k),
    )


def square(pairs: Bools, k: int) -> Bools:
    """The symmetric k by k matrix of a property of pairs."""
    matrix = np.zeros((k, k), dtype=bool)
    matrix[np.triu_indices(k, 1)] = pairs
    return matrix | matrix.T


def bars(differs: Bools) -> list[list[int]]:
    """The bars of a critical-difference diagram, for methods in rank order.

    Two methods share a bar exactly if they do not differ. Wilcoxon's verdicts need not follow the mean
    ranks, so a bar may have to pass over a method.
    """
    k = len(differs)
    uncovered = np.triu(~differs, 1)
    found = []
    while uncovered.any():
        first, second = (int(place) for place in np.argwhere(uncovered)[0])
        members = [first, second]
        fits = ~differs[first] & ~differs[second]
        fits[members] = False
        # Growing by the method that covers most open pairs keeps the bars few.
        while fits.any():
            gain = uncovered[members].sum(axis=0) + uncovered[:, members].sum(axis=1)
            chosen = int(np.argmax(np.where(fits, gain, -1)))
            members.append(chosen)
            fits &= ~differs[chosen] & (np.arange(k) != chosen)
        uncovered[np.ix_(members, members)] = False
        found.append(sorted(members))
    return sorted(found)
