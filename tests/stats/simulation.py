"""Studies of learners whose true order is known, really trained, and judged by the analysis's own code.

Each learner sees one feature of its own. A good one's class means are 2.0 apart, and a worse one's 1.3.
The stable learner is a nearest-centroid classifier, and the unstable one takes the nearest neighbour.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bench._analysis.grid import losses_by_metric
from bench._analysis.split_jackknife import SplitJackknifer, n_parts_for
from bench._methods import registry
from bench._stats.multiple_comparison import compare_with_best
from bench._store.scores import StoredPredictions
from bench._task import task_of
from bench._task.base import Predictions

ROWS, TEST_ROWS = 200, 40
TWO_CLASSES = task_of(["no", "yes"], "yes")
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


def judged(metric, target, splits, predictions, *, times=None, failed=None, by_rows=True, datasets=1):
    """Return the `SplitLosses` of the learners, and of the baseline after them.

    `splits` has pairs of training and test rows, and `predictions` each learner's on each split.
    """
    task = predictions[0][0].task
    baselines = {}
    for split, (train, test) in enumerate(splits):
        constant = metric.baseline_predictions(task, task.summary(target[train], None), target[test])
        baselines[split] = StoredPredictions(constant, test, test)
    methods = [*predictions, [each.predictions for each in baselines.values()]]
    losses = np.array([[metric.loss_of(each) for each in method] for method in methods], dtype=float)
    imputed = np.zeros(losses.shape, dtype=bool)
    imputed[:-1] = False if failed is None else failed
    train_rows, test_rows = (np.mean([len(rows) for rows in side]) for side in zip(*splits, strict=True))
    class_rows = np.bincount(target).tolist() if task.labels else None
    losses = np.where(imputed, losses[-1], losses)
    found = losses_by_metric(metric, losses, imputed, test_rows, train_rows, class_rows)
    if not by_rows:
        return found
    n_parts = n_parts_for(metric, list(baselines.values()), datasets)
    jackknifer = SplitJackknifer(metric, baselines, imputed[:-1].shape, n_parts, times)
    for learner, split in np.argwhere(~imputed[:-1]):
        jackknifer.add(learner, split, predictions[learner][split])
    return replace(found, jackknife=jackknifer.result(imputed[:-1], train_rows))


def margins(test, train, labels, learner):
    """How much nearer each test row is to class 1 than to class 0, shape (learners, test rows)."""
    examples = [train[:, labels == label] for label in (0, 1)]
    if learner == "stable":
        examples = [rows.mean(axis=1, keepdims=True) for rows in examples]
    to_0, to_1 = (np.abs(test[:, :, None] - rows[:, None, :]).min(axis=2) for rows in examples)
    return to_0 - to_1


def as_predictions(labels, margin):
    of_yes = 0.5 + np.arctan(margin.astype(float)) / np.pi
    return Predictions(TWO_CLASSES, labels, (margin > 0).astype(int), np.column_stack([1 - of_yes, of_yes]))


def random_splits(random, splits, strata=None):
    """`splits` is a number of 80/20 subsamples, or "cv" for five folds, which `strata` stratify."""
    if splits != "cv":
        return [np.split(random.permutation(ROWS), [ROWS - TEST_ROWS]) for _ in range(splits)]
    order = random.permutation(ROWS) if strata is None else np.lexsort([random.random(len(strata)), strata])
    return [(np.setdiff1d(order, order[fold::5]), order[fold::5]) for fold in range(5)]


def dataset(random, learner, splits, distances=_DISTANCES, metrics=("error", "auc"), **options):
    """The learners' losses by each metric."""
    labels = random.integers(2, size=ROWS)
    features = (random.normal(size=(len(distances), ROWS)) + labels * distances[:, None]).astype(np.float32)
    drawn = random_splits(random, splits)
    by_split = [
        [
            as_predictions(labels[test], margin)
            for margin in margins(features[:, test], features[:, train], labels[train], learner)
        ]
        for train, test in drawn
    ]
    predictions = list(zip(*by_split, strict=True))
    return {
        name: judged(registry.metric(name), labels, drawn, predictions, **options).only(range(len(distances)))
        for name in metrics
    }


def rates(studies, datasets, learner, splits=10, seed=1, **options):
    random = np.random.default_rng([seed, datasets])
    # Wilcoxon's test takes only the data sets' means.
    options.setdefault("by_rows", datasets < 20)
    found = {}
    for _ in range(studies):
        drawn = [dataset(random, learner, splits, datasets=datasets, **options) for _ in range(datasets)]
        for metric in drawn[0]:
            mixed, equal, *twos = (
                compare_with_best([each[metric].only(design) for each in drawn])
                for design in (range(6, 18), range(12), *np.arange(12).reshape(6, 2))
            )
            parted = np.mean([two.beats.any() for two in twos])
            found.setdefault(metric, []).append(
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


def oracle_power(studies, learner, splits=10):
    """By metric, the share of the worse that go if the true distribution of the gap to the best is known.

    No rule that goes by that gap in mean score, and keeps a best one in 95% of studies, rules out more.
    """
    random = np.random.default_rng(2)
    drawn = [dataset(random, learner, splits, by_rows=False) for _ in range(studies)]
    shares = {}
    for metric in drawn[0]:
        means = np.array([each[metric].losses.mean(axis=1) for each in drawn])
        critical = np.quantile(means[:, :12] - means[:, :12].min(axis=1, keepdims=True), 0.95)
        shares[metric] = np.mean(means[:, 12:] - means[:, 6:].min(axis=1, keepdims=True) > critical)
    return shares
