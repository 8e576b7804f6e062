"""All pairs within one data set, for the papers' tables: Bischl et al.'s procedure, and a sound one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench._arrays import Bools, Floats, Ints
from bench._stats import ranks
from bench._stats.estimates import SplitLosses
from bench._stats.level import LEVEL
from bench._stats.paired import holm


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
    differences = dataset.mean_of(ranks.pair_differences(dataset.losses.T)[0])
    corrected_p = differences.two_sided_p()
    holm_p = holm(corrected_p)
    paper_differs = (paper_p <= LEVEL) & (friedman.p <= LEVEL)
    paper_verdict = -np.sign(gaps).astype(np.int64) * paper_differs
    holm_verdict = -np.sign(differences.mean).astype(np.int64) * (holm_p <= LEVEL)
    return SplitTests(friedman, gaps, paper_p, paper_verdict, corrected_p, holm_p, holm_verdict)


def unbeaten(verdicts: Ints, k: int) -> Bools:
    first, second = np.triu_indices(k, 1)
    return np.asarray(~np.isin(np.arange(k), np.concatenate([second[verdicts > 0], first[verdicts < 0]])))
