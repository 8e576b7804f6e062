"""Studies of twelve learners whose true order is known, really trained on overlapping subsamples.

Each learner sees one feature of its own. A good one's class means are 2.0 apart, and a worse one's 1.3.
The stable learner is a nearest-centroid classifier, and the unstable one takes the nearest neighbour.
"""

import numpy as np

from bench._stats.contest import judge
from bench._stats.estimates import SplitLosses
from bench._stats.ranks import rank_rows

ROWS, TEST_ROWS, SPLITS = 200, 40, 10
_DISTANCES = np.array([2.0] * 12 + [1.3] * 6)
_SIX_AND_SIX, _ALL_EQUAL = slice(6, 18), slice(0, 12)


def _margins(test, train, labels, learner):
    """How much nearer each test row is to class 1 than to class 0, shape (learners, test rows)."""
    examples = [train[:, labels == label] for label in (0, 1)]
    if learner == "stable":
        examples = [rows.mean(axis=1, keepdims=True) for rows in examples]
    to_0, to_1 = (np.abs(test[:, :, None] - rows[:, None, :]).min(axis=2) for rows in examples)
    return to_0 - to_1


def _dataset(random, learner):
    """The losses by each metric, shape (learners, splits)."""
    labels = random.integers(2, size=ROWS)
    features = (random.normal(size=(len(_DISTANCES), ROWS)) + labels * _DISTANCES[:, None]).astype(np.float32)
    tests, trains = np.split(
        random.permuted(np.tile(np.arange(ROWS), (SPLITS, 1)), axis=1), [TEST_ROWS], axis=1
    )
    margins = np.stack(
        [
            _margins(features[:, test], features[:, train], labels[train], learner)
            for test, train in zip(tests, trains, strict=True)
        ],
        axis=1,
    )
    is_positive = labels[tests] == 1
    positives = is_positive.sum(axis=1)
    pairs_won = (rank_rows(margins.astype(float)) * is_positive).sum(axis=2) - positives * (positives + 1) / 2
    return {
        "error": ((margins > 0) != is_positive).mean(axis=2),
        "auc": -pairs_won / (positives * (TEST_ROWS - positives)),
    }


def rates(studies, datasets, learner, seed=1):
    """For each metric, the shares of: worse ones ruled out, a best one kept, and one of 12 equals kept."""
    random = np.random.default_rng([seed, datasets])
    found = {"error": [], "auc": []}
    for _ in range(studies):
        drawn = [_dataset(random, learner) for _ in range(datasets)]
        for metric, step in (("error", 1 / TEST_ROWS), ("auc", 2 / TEST_ROWS)):
            mixed, equal = (
                judge(
                    [SplitLosses(each[metric][design], TEST_ROWS, ROWS - TEST_ROWS, step) for each in drawn]
                )[1]
                for design in (_SIX_AND_SIX, _ALL_EQUAL)
            )
            # By symmetry, each good learner can stand for the given best one.
            found[metric].append(
                [1 - mixed.among_best[6:].mean(), mixed.among_best[:6].mean(), equal.among_best.mean()]
            )
    return {metric: np.mean(shares, axis=0) for metric, shares in found.items()}
