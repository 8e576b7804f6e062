"""All pairs of several methods over several blocks, as a critical-difference diagram shows them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench._arrays import Bools, Floats
from bench._stats import paired, ranks
from bench._stats.level import LEVEL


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
        return self.wilcoxon_floor <= LEVEL

    @property
    def differs(self) -> Bools:
        """Which pairs differ: by Wilcoxon with Holm where that can reject at all, else by Nemenyi."""
        return (self.wilcoxon_holm_p if self.wilcoxon_can_decide else self.nemenyi_p) <= LEVEL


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
