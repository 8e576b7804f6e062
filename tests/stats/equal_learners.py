"""Eight learners that are equally good by symmetry, really trained on overlapping subsamples.

Each is a nearest-centroid classifier on its own two of 16 independent, equally informative variables.
"""

import numpy as np

from bench._stats import ALPHA
from bench._stats.all_pairs import split_tests
from bench._stats.split_losses import SplitLosses

LEARNERS = 8


def error_rates(errors, test_rows, train_rows):
    """`errors` has shape (splits, learners)."""
    return SplitLosses(errors.T, test_rows, train_rows, 1 / test_rows)


def all_pairs(errors, test_rows, train_rows):
    return split_tests(error_rates(errors, test_rows, train_rows))


def split_errors(random, rows, splits, advantage=0.0):
    """Shape (splits, learners). `advantage` moves the classes further apart for the first learner."""
    labels = random.integers(2, size=rows)
    distance = np.full((LEARNERS, 1), 1.0)
    distance[0] += advantage
    features = random.normal(size=(rows, LEARNERS, 2)) + labels[:, None, None] * distance
    errors = []
    for _ in range(splits):
        test, train = np.split(random.permutation(rows), [rows // 5])
        centres = [features[train[labels[train] == label]].mean(axis=0) for label in (0, 1)]
        first, second = (((features[test] - centre) ** 2).sum(axis=2) for centre in centres)
        errors.append(((second < first) != labels[test, None]).mean(axis=0))
    return np.array(errors)


def false_verdict_rates(datasets, rows=300, splits=30, seed=1):
    """The shares of simulated data sets on which each procedure finds a difference."""
    random = np.random.default_rng(seed)
    found = [
        all_pairs(split_errors(random, rows, splits), rows // 5, rows - rows // 5) for _ in range(datasets)
    ]
    return {
        "friedman": np.mean([tests.friedman.p <= ALPHA for tests in found]),
        "paper": np.mean([tests.paper_verdict.any() for tests in found]),
        "one_pair": np.mean([tests.corrected_p <= ALPHA for tests in found]),
        "corrected": np.mean([tests.holm_verdict.any() for tests in found]),
    }
