"""Studies of splits in time, in which the target drifts, its scale changes and the rows are autocorrelated.

Each of six equal learners sees one feature of its own. The stable one fits a line, and the unstable one takes
the nearest neighbour. A strong learner sees the trend and all features.
"""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from bench._methods import registry
from bench._stats.multiple_comparison import beats_reference, compare_with_best
from bench._stats.selection_bias import expected_losses
from bench._task import task_of
from bench._task.base import Predictions
from tests.stats.simulation import judged

_ROWS_A_PERIOD, _EQUALS = 200, 6
_NUMBERS = task_of([], None)


class World(NamedTuple):
    # The autocorrelation of the noise and of each feature, from row to row.
    autocorrelation: float = 0.0
    # By how much the target's scale grows over the table.
    growth: float = 1.0
    # The slope of its level over the table, in standard deviations of the noise.
    trend: float = 0.0
    # The standard deviation over the table of a random walk in the features' effect, which starts at 1.
    wander: float = 0.0
    # The standard deviation of what each period adds to each feature's effect, and so favours some learners.
    favour: float = 0.0


WORLDS = {
    "calm": World(),
    "drift": World(trend=4, wander=0.3, favour=0.3),
    "changing scale": World(growth=5),
    "autocorrelation": World(autocorrelation=0.8),
    "all three": World(0.8, 5, 4, 0.3, 0.3),
}


class Rates(NamedTuple):
    best_of_6_stays: float
    best_of_2_stays: float
    # Among the studies in which the strong learner has 30 to 50% of the baseline's RMSE, it beats that.
    lead_proven: float
    # Its promised interval holds its score in the period after the table's end.
    next_period_covered: float


def _table(random, world, rows):
    def series(count):
        phi = world.autocorrelation
        return lfilter([np.sqrt(1 - phi**2)], [1, -phi], random.normal(size=(count, rows + 100)))[:, 100:]

    time = np.linspace(0, 1, rows)
    scale = world.growth**time
    features = series(_EQUALS) * scale
    effects = 1 + world.wander * random.normal(size=rows).cumsum() / np.sqrt(rows)
    by_period = random.normal(0, world.favour, (_EQUALS, rows // _ROWS_A_PERIOD))
    effects = effects + by_period.repeat(_ROWS_A_PERIOD, axis=1)
    return time, features, world.trend * time + (effects * features).sum(axis=0) + scale * series(1)[0]


def _line(columns, target, train, test):
    design = np.column_stack([np.ones(len(target)), *columns])
    return design[test] @ np.linalg.lstsq(design[train], target[train])[0]


def _neighbour(columns, target, train, test):
    [feature] = columns
    order = train[np.argsort(feature[train])]
    return target[order[np.searchsorted((feature[order[1:]] + feature[order[:-1]]) / 2, feature[test])]]


def rates(studies, world, periods, learner, seed=1):
    random = np.random.default_rng([seed, periods])
    metric = registry.metric("rmse")
    fit = _line if learner == "stable" else _neighbour
    ends = _ROWS_A_PERIOD * np.arange(1, periods + 2)
    *splits, future = [(np.arange(end), np.arange(end, end + _ROWS_A_PERIOD)) for end in ends]
    found = []
    for _ in range(studies):
        time, features, target = _table(random, world, ends[-1] + _ROWS_A_PERIOD)
        learners = [(fit, [feature]) for feature in features] + [(_line, [time, *features])]
        predictions = [
            [
                Predictions(_NUMBERS, target[test], fit_one(columns, target, train, test))
                for train, test in splits
            ]
            for fit_one, columns in learners
        ]
        losses = judged(metric, target, splits, predictions, times=np.arange(len(target)))
        twos = [compare_with_best([losses.only(pair)]) for pair in np.arange(_EQUALS).reshape(-1, 2)]
        promise, _ = expected_losses([losses], _EQUALS)
        low, high = promise.confidence_interval()
        later = Predictions(_NUMBERS, target[future[1]], _line([time, *features], target, *future))
        strong, baseline = losses.losses[-2:].mean(axis=1)
        found.append(
            Rates(
                compare_with_best([losses.only(range(_EQUALS))]).among_best.mean(),
                np.mean([two.among_best for two in twos]),
                beats_reference([losses])[-1] if 0.3 <= strong / baseline <= 0.5 else np.nan,
                low[0] <= metric.score(later) <= high[0],
            )
        )
    return Rates(*np.nanmean(found, axis=0))
