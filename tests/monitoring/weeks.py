"""A table of 20 columns that grows by 1,000 rows a week, and two learners that are refitted every week.

Three in ten rows are positive, and the learners' AUC is near 0.85. A drift adds noise to the labels.
"""

from functools import cache
from itertools import pairwise
from unittest.mock import patch

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from bench._analysis.jackknife import estimate_loss
from bench._methods import registry
from bench._monitoring import degradation, score_alarms
from bench._monitoring.data_alarms import data_alarms
from bench._store.scores import StoredPredictions
from bench._task import task_of
from tests.speed.data_alarms import NAMES, calm_week, version

ROWS, HISTORY, LAST = 1000, 12, 4
_METRIC, _TASK = registry.metric("auc"), task_of(("no", "yes"), "yes")
_SIGNAL = {"normal0": 1.3, "normal1": 0.9, "normal2": 0.6, "rounded": 0.6}
# The columns that each learner regresses on.
_LEARNERS = (NAMES[:12], (*NAMES[:2], "rounded"))


def _labels(random, week, noise):
    """The share of positives does not depend on the noise, so that no data alarm gives a drift away."""
    signal = sum(weight * week[name] for name, weight in _SIGNAL.items())
    latent = signal + noise * random.normal(size=len(signal))
    return signal, 1.0 * (latent > 0.524 * np.hypot(1.81, noise))


@cache
def _noise_for(drop):
    week = calm_week(np.random.default_rng(0), 0, 100_000)

    def auc(noise):
        return roc_auc_score(*_labels(np.random.default_rng(1), week, noise)[::-1])

    return brentq(lambda noise: auc(noise) - (0.86 - drop), 0.5, 10, xtol=0.005)


def weekly_rows(seed, drops):
    """The history, and then a week for each drop in AUC."""
    random = np.random.default_rng(seed)
    for number, drop in enumerate([0] * HISTORY + list(drops)):
        week = calm_week(random, number)
        yield week | {"y": _labels(random, week, _noise_for(drop))[1]}


def _tested(weeks, number, columns):
    x = np.vstack([np.column_stack([np.ones(ROWS), *map(week.get, columns)]) for week in weeks[: number + 1]])
    y = np.concatenate([week["y"] for week in weeks[: number + 1]])
    of_yes = expit(x[-ROWS:] @ np.linalg.lstsq(x[:-ROWS], y[:-ROWS])[0])
    rows = np.arange(ROWS) + number * ROWS
    return StoredPredictions(
        _TASK.predictions(y[-ROWS:].astype(int), np.column_stack([1 - of_yes, of_yes])), rows, rows
    )


def alarm_weeks(seed, drops, blank=None):
    """For each week after the reference run: the columns or learners that it raises an alarm about."""
    weeks, known = list(weekly_rows(seed, drops)), {}
    if blank:
        weeks[-1][blank] = np.full(ROWS, np.nan)
    versions = [version(weeks[:count]) for count in range(HISTORY, len(weeks) + 1)]
    raised = [
        {each.feature or each.kind for each in data_alarms(versions[0], checked, current)}
        for checked, current in pairwise(versions)
    ]

    def remembered(metric, tested, **options):
        """A week is judged again in each of the next three."""
        if tested.rows[0] not in known:
            known[tested.rows[0]] = estimate_loss(metric, tested, **options)
        return known[tested.rows[0]]

    for learner, columns in enumerate(_LEARNERS):
        known.clear()
        splits = [_tested(weeks, number, columns) for number in range(HISTORY - LAST, len(weeks))]
        with patch.object(degradation, "estimate_loss", remembered):
            before = degradation.reference_loss(_METRIC, splits[:LAST], is_accepted=False)
            for week, found in enumerate(raised, start=1):
                new_rows = np.arange(week * ROWS) + HISTORY * ROWS
                tested = list(
                    degradation.degradations(_METRIC, before, splits[week : week + LAST], new_rows, ROWS)
                )
                min_increase = score_alarms.MIN_LOSS_OF_SKILL * (-0.5 - before[0].mean[0])
                if degradation.most_significant(tested, score_alarms.LEVEL / len(_LEARNERS), min_increase):
                    found.add(learner)
    return raised
