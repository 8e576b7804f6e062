"""What the analysis needs of a metric beside its values: where they are stored, and how noisy they are."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TypeVar

import numpy as np

from bench._analysis.names import Row
from bench._arrays import Floats
from bench._home import Home
from bench._methods.metrics.base import Metric
from bench._stats.estimates import jackknife_variance
from bench._store.records import find_records
from bench._task import task_of
from bench._task.base import Predictions

_JACKKNIFE_PARTS = 20
_Use = TypeVar("_Use")


def is_share_of_rows(metric: Metric) -> bool:
    """Such a metric has a binomial variance, and overlooks a rare class."""
    return metric.id in ("error", "accuracy")


def with_score(history: str, metric: Metric) -> tuple[str, list[str]]:
    """SQL and its parameters for the rows of a history view, with the metric's value as `score`."""
    sql = f"""SELECT h.*, s.value AS score FROM {history} h
        LEFT JOIN (FROM scores_history WHERE metric_id = ?) s
        USING (run_id, dataset, learner, variant, iteration)"""
    return sql, [metric.id]


def step(metric: Metric, losses: Floats, test_rows: float, dataset: Row) -> float:
    """How far one test row can move the metric."""
    if is_share_of_rows(metric):
        return 1 / test_rows
    low, high = metric.bounds
    span = high - low if math.isfinite(high - low) else float(np.abs(losses).max()) or 1.0
    class_rows = dataset["class_rows"] or [1]
    return float(span / max(1.0, test_rows * min(class_rows) / sum(class_rows)))


def stored_predictions(
    home: Home, wanted: Mapping[tuple[str, str], list[_Use]]
) -> Iterator[tuple[_Use, Predictions]]:
    """The predictions of the records with these job keys and runs, once for each of their uses."""
    for identity, record in find_records(home, wanted, ["classes", "truth", "predicted", "probabilities"]):
        if record["truth"] is None:
            continue
        classes, probabilities = task_of(record["classes"]), record["probabilities"]
        if probabilities is not None:
            probabilities = probabilities.astype(float).reshape(-1, len(classes.labels))
        for use in wanted[identity]:
            yield use, Predictions(classes, record["truth"], record["predicted"], probabilities)


def row_variance(metric: Metric, whole: Predictions, positive: str | None) -> float:
    """The variance that the choice of test rows gives the metric; NaN if it cannot be had."""
    classes, parts = (
        task_of(whole.task.labels, positive),
        np.arange(len(whole.truth)) % _JACKKNIFE_PARTS,
    )
    scores = []
    for part in np.unique(parts):
        kept = parts != part
        probabilities = None if whole.probabilities is None else whole.probabilities[kept]
        try:
            scores.append(
                metric.score(Predictions(classes, whole.truth[kept], whole.predicted[kept], probabilities))
            )
        except Exception:
            # A user's function may refuse these rows, or be absent from an imported study.
            return math.nan
    return jackknife_variance(np.array(scores, dtype=float))
