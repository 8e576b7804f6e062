"""How often the promised interval holds the chosen learner's score on new rows, once fitted on all rows.

Six nearest-centroid learners each see one feature of their own, and a seventh may crash.
"""

from typing import NamedTuple

import numpy as np

from bench._methods import registry
from bench._methods.metrics.custom import cost_metric
from bench._stats.selection_bias import expected_losses
from tests.stats.simulation import as_predictions, judged, margins, random_splits

_NEW_ROWS = 4000
_COST = cost_metric("cost", {"yes": {"no": 20, "yes": 0}})
# Each positive row that is found earns much, so the score goes with the number of such rows.
_PROFIT = cost_metric("profit", {"yes": {"no": 0, "yes": -50}, "no": {"yes": 2}})


class Design(NamedTuple):
    metric: object
    rows: int = 200
    positive_share: float = 0.5
    learner: str = "stable"
    crashes: float = 0.0


DESIGNS = {
    "error": Design(registry.metric("error")),
    "error, unstable learners": Design(registry.metric("error"), learner="unstable"),
    "error, a rival crashes": Design(registry.metric("error"), crashes=0.3),
    "AUC, a rare class": Design(registry.metric("auc"), 400, 0.05),
    "log loss": Design(registry.metric("log_loss"), 400, 0.2),
    "cost of a miss": Design(_COST, 400, 0.1),
    "profit of a find": Design(_PROFIT, 400, 0.1),
    "profit of a find, a rival crashes": Design(_PROFIT, 400, 0.1, crashes=0.3),
}


def coverage(studies, design, seed=1):
    """Return the share of studies that are covered under stratified five-fold cross-validation."""
    random = np.random.default_rng(seed)
    covered = 0
    for _ in range(studies):
        labels = (random.random(design.rows + _NEW_ROWS) < design.positive_share).astype(int)
        features = (random.normal(size=(7, len(labels))) + 2.0 * labels).astype(np.float32)

        def predicted(train, test, learners=slice(None), labels=labels, features=features):
            found = margins(
                features[learners, test], features[learners, train], labels[train], design.learner
            )
            return [as_predictions(labels[test], margin) for margin in found]

        known = np.arange(design.rows)
        splits = random_splits(random, "cv", labels[known])
        failed = (np.arange(7) == 6)[:, None] & (random.random(5) < design.crashes)
        predictions = list(zip(*(predicted(*split) for split in splits), strict=True))
        losses = judged(design.metric, labels[known], splits, predictions, failed=failed).only(range(7))
        chosen = int(np.argmin(np.where(failed.any(axis=1), np.inf, losses.losses.mean(axis=1))))
        low, high = expected_losses([losses], chosen)[0].confidence_interval()
        [on_new_rows] = predicted(known, np.arange(design.rows, len(labels)), slice(chosen, chosen + 1))
        covered += low[0] <= design.metric.loss_of(on_new_rows) <= high[0]
    return covered / studies
