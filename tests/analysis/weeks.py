"""Weeks of 1,000 rows, on which two learners have an AUC near 0.85 until it drifts."""

import numpy as np
from scipy.special import expit, ndtri

from bench._analysis import alarms, periods
from bench._methods import registry
from bench._store.scores import Tested
from bench._task import task_of

ROWS, LAST, AUC = 1000, 4, 0.85
_METRIC, _TASK = registry.metric("auc"), task_of(("no", "yes"), "yes")


def _week(random, number, auc):
    """The two learners' predictions, which mostly agree."""
    truth, rows = (random.random(ROWS) < 0.3).astype(int), np.arange(ROWS) + number * ROWS
    margins = np.sqrt(2) * ndtri(auc) * truth + np.sqrt(0.8) * random.normal(size=ROWS)
    of_yes = expit(margins + np.sqrt(0.2) * random.normal(size=(2, ROWS)))
    return [
        Tested(_TASK.predictions(truth, np.column_stack([1 - each, each])), rows, rows) for each in of_yes
    ]


def alarm_weeks(seed, drops):
    """Which learners raise an alarm in each week after the reference, whose AUC is lower by its drop."""
    random = np.random.default_rng(seed)
    weeks = [_week(random, number, AUC - drop) for number, drop in enumerate([0] * LAST + list(drops))]
    raised = []
    for splits in zip(*weeks, strict=True):
        reference = periods.reference_loss(_METRIC, splits[:LAST], is_accepted=False)
        found = (
            list(
                periods.slips(
                    _METRIC, reference, splits[end - LAST : end], np.arange(LAST * ROWS, end * ROWS), ROWS
                )
            )
            for end in range(LAST + 1, len(splits) + 1)
        )
        raised.append(
            [periods.alarming(each, alarms.LEVEL / 2, 0.03 * (AUC - 0.5)) is not None for each in found]
        )
    return np.transpose(raised)
