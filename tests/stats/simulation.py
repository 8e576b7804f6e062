"""Studies of learners whose true order is known, really trained on overlapping subsamples or one holdout.

Each learner sees one feature of its own. A good one's class means are 2.0 apart, and a worse one's 1.3.
The stable learner is a nearest-centroid classifier, and the unstable one takes the nearest neighbour.
"""

from typing import NamedTuple

import numpy as np

from bench._stats.estimates import proportion_variance
from bench._stats.multiple_comparison import compare_with_best
from bench._stats.ranks import rank_rows
from bench._stats.split_losses import MIN_SPLITS_FOR_T, SplitLosses

ROWS, TEST_ROWS, PARTS = 200, 40, 20
_DISTANCES = np.array([2.0] * 12 + [1.3] * 6)


class Rates(NamedTuple):
    """Shares of studies. By symmetry, each good learner can stand for a given best one."""

    # Among six good and six worse ones.
    worse_go: float
    # Among twelve equals: a given one stays, a given pair gets a verdict, and one is called the clear winner.
    best_of_12_stays: float
    pair_of_12_parted: float
    winner_of_12: float
    # Of two equals.
    best_of_2_stays: float
    two_parted: float


def _margins(test, train, labels, learner):
    """How much nearer each test row is to class 1 than to class 0, shape (learners, test rows)."""
    examples = [train[:, labels == label] for label in (0, 1)]
    if learner == "stable":
        examples = [rows.mean(axis=1, keepdims=True) for rows in examples]
    to_0, to_1 = (np.abs(test[:, :, None] - rows[:, None, :]).min(axis=2) for rows in examples)
    return to_0 - to_1


def _loss(metric, margins, is_positive):
    if metric == "error":
        return ((margins > 0) != is_positive).mean(axis=-1)
    positives = is_positive.sum(axis=-1)
    pairs_won = (rank_rows(margins.astype(float)) * is_positive).sum(axis=-1) - positives * (
        positives + 1
    ) / 2
    return -pairs_won / (positives * (margins.shape[-1] - positives))


def dataset(random, learner, splits, distances=_DISTANCES):
    """Its losses by each metric."""
    labels = random.integers(2, size=ROWS)
    features = (random.normal(size=(len(distances), ROWS)) + labels * distances[:, None]).astype(np.float32)
    tests, trains = np.split(random.permuted(np.tile(np.arange(ROWS), (splits, 1)), axis=1), [TEST_ROWS], 1)
    margins = np.stack(
        [
            _margins(features[:, test], features[:, train], labels[train], learner)
            for test, train in zip(tests, trains, strict=True)
        ],
        axis=1,
    )
    is_positive, found = labels[tests] == 1, {}
    for metric, step in (("error", 1 / TEST_ROWS), ("auc", 2 / TEST_ROWS)):
        losses, variance, noise = _loss(metric, margins, is_positive), None, None
        if splits < MIN_SPLITS_FOR_T:
            kept = np.array([np.flatnonzero(np.arange(TEST_ROWS) % PARTS != part) for part in range(PARTS)])
            left_out = _loss(metric, margins[:, :, kept], is_positive[:, kept])
            noise = (left_out - left_out.mean(axis=2, keepdims=True)) * np.sqrt(1 - 1 / PARTS)
            variance = (noise**2).sum(axis=2).mean(axis=1)
            if metric == "error":
                variance = proportion_variance(losses.mean(axis=1), TEST_ROWS)
        found[metric] = SplitLosses(losses, TEST_ROWS, ROWS - TEST_ROWS, step, None, variance, noise)
    return found


def rates(studies, datasets, learner, splits=10, seed=1):
    random = np.random.default_rng([seed, datasets])
    found = {"error": [], "auc": []}
    for _ in range(studies):
        drawn = [dataset(random, learner, splits) for _ in range(datasets)]
        for metric, shares in found.items():
            mixed, equal, *twos = (
                compare_with_best([each[metric].only(design) for each in drawn])
                for design in (range(6, 18), range(12), *np.arange(12).reshape(6, 2))
            )
            parted = np.mean([two.beats.any() for two in twos])
            shares.append(
                Rates(
                    1 - mixed.among_best[6:].mean(),
                    equal.among_best.mean(),
                    equal.beats.sum() / 66,
                    equal.among_best.sum() == 1,
                    1 - parted / 2,
                    parted,
                )
            )
    return {metric: Rates(*np.mean(shares, axis=0)) for metric, shares in found.items()}
