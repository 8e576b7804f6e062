"""The tests of all pairs that papers print: within one data set, and across several.

Arrays over pairs are in `np.triu_indices` order.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench._arrays import Bools, Floats, Ints
from bench._stats import ALPHA, paired, ranks
from bench._stats.split_losses import SplitLosses


@dataclass(frozen=True)
class SplitTests:
    """The tests over the splits of one data set.

    The `paper` fields are the procedure of Bischl et al.: Friedman's test, then Nemenyi's. The others are
    Nadeau and Bengio's corrected t-test. A verdict is 1 if the first of the pair is better, -1 if it is
    worse, and 0 if the two are statistically tied.
    """

    friedman: ranks.OmnibusTest
    rank_sum_difference: Floats
    paper_p: Floats
    paper_verdict: Ints
    corrected_p: Floats
    corrected_holm_p: Floats
    holm_verdict: Ints


def split_tests(dataset: SplitLosses) -> SplitTests:
    """Test all pairs of methods on one data set, which needs two methods and two splits or more."""
    ranked = ranks.rank_rows(dataset.losses.T)
    friedman = ranks.friedman(ranked)
    rank_sum_difference = ranks.rank_sum_differences(ranked)
    paper_p = ranks.nemenyi_p(ranked)
    paper_differs = (paper_p <= ALPHA) & (friedman.p <= ALPHA)

    differences, _ = ranks.pair_differences(dataset.losses.T)
    mean_differences = dataset.corrected_mean(differences)
    corrected_p = mean_differences.two_sided_p()
    holm_p = paired.holm(corrected_p)
    return SplitTests(
        friedman=friedman,
        rank_sum_difference=rank_sum_difference,
        paper_p=paper_p,
        paper_verdict=-np.sign(rank_sum_difference).astype(np.int64) * paper_differs,
        corrected_p=corrected_p,
        corrected_holm_p=holm_p,
        holm_verdict=-np.sign(mean_differences.mean).astype(np.int64) * (holm_p <= ALPHA),
    )


def unbeaten(verdicts: Ints, k: int) -> Bools:
    """Return which of the k methods lose none of their pairs."""
    first, second = np.triu_indices(k, 1)
    losers = np.concatenate([second[verdicts > 0], first[verdicts < 0]])
    return np.asarray(~np.isin(np.arange(k), losers))


@dataclass(frozen=True)
class BlockTests:
    """The tests across independent blocks (Demsar 2006): Friedman's, Nemenyi's and Wilcoxon's."""

    mean_ranks: Floats
    friedman: ranks.OmnibusTest
    iman_davenport: ranks.OmnibusTest
    critical_difference: float
    nemenyi_p: Floats
    wilcoxon_p: Floats
    wilcoxon_holm_p: Floats
    # The smallest `wilcoxon_holm_p` that so many blocks can give, and the blocks that bring it below ALPHA.
    wilcoxon_floor: float
    blocks_needed: int

    @property
    def wilcoxon_can_decide(self) -> bool:
        return self.wilcoxon_floor <= ALPHA

    @property
    def differs(self) -> Bools:
        """Which pairs differ: by Wilcoxon with Holm where that can reject at all, else by Nemenyi."""
        p = self.wilcoxon_holm_p if self.wilcoxon_can_decide else self.nemenyi_p
        return p <= ALPHA


def block_tests(losses: Floats) -> BlockTests:
    """Test all pairs of methods. `losses` has two or more rows (blocks) and columns (methods)."""
    n, k = losses.shape
    ranked = ranks.rank_rows(losses)
    # One method at a time, since all pairs at once would take k * k * n numbers many times over.
    against_later_methods = []
    for first in range(k - 1):
        differences, tolerance = ranks.difference(losses.T[first], losses.T[first + 1 :])
        against_later_methods.append(paired.wilcoxon_p(differences, tolerance))
    wilcoxon_p = np.concatenate(against_later_methods)
    return BlockTests(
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


def square_form(pairs: Bools, k: int) -> Bools:
    """Turn an array over pairs into the symmetric k by k matrix."""
    matrix = np.zeros((k, k), dtype=bool)
    matrix[np.triu_indices(k, 1)] = pairs
    return matrix | matrix.T


def cliques(differs: Bools) -> list[list[int]]:
    """Return the bars of a critical-difference diagram, as a greedy cover of the tied pairs by cliques.

    The methods of `differs` are in rank order. Two methods share a clique exactly if they do not differ.
    Wilcoxon's verdicts need not follow the mean ranks, so a bar may have to pass over a method.
    """
    k = len(differs)
    uncovered = np.triu(~differs, 1)
    cover = []
    while uncovered.any():
        first, second = np.argwhere(uncovered)[0].tolist()
        members = [first, second]
        can_join = ~differs[first] & ~differs[second]
        can_join[members] = False
        # Growing by the method that covers most uncovered pairs keeps the cliques few.
        while can_join.any():
            newly_covered = uncovered[members].sum(axis=0) + uncovered[:, members].sum(axis=1)
            chosen = int(np.argmax(np.where(can_join, newly_covered, -1)))
            members.append(chosen)
            can_join &= ~differs[chosen] & (np.arange(k) != chosen)
        uncovered[np.ix_(members, members)] = False
        cover.append(sorted(members))
    return sorted(cover)
