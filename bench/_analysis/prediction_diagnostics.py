"""What each data set's leaders predicted: curves, confusion matrices, residuals and decision rules."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bench._analysis.grid import ResultGrid, SplitGroup, nanmean
from bench._analysis.ranking import Ranking
from bench._arrays import Array, Floats
from bench._methods.metrics.base import Metric
from bench._stats import curves
from bench._store.prediction_rows import Confusion, Curve, DecisionRule, PooledSplits, Residuals
from bench._store.schema import Row
from bench._store.scores import StoredPredictions
from bench._store.tables import PipelineName
from bench._task.base import Objective, Predictions
from bench._task.regression import quantile

_LEADERS = 3
_MAX_SCATTER_POINTS = 400
_THRESHOLDS = [0.002, 0.005, *(step / 100 for step in range(1, 100))]
# Further splits are not read once a pipeline has so many probabilities: they would not move a curve.
_ENOUGH_PROBABILITIES = 300_000
_CURVES = {"roc": curves.roc, "precision_recall": curves.precision_recall, "calibration": curves.calibration}


def prediction_diagnostics(
    grid: ResultGrid, rankings: dict[str, Ranking], choice: PipelineName | None
) -> Iterator[Row]:
    """Describe the predictions of each data set's leaders, with the test rows of their splits pooled."""
    leaders = [leader for ranking in rankings.values() for leader in _leaders(ranking, choice)]
    stored = dict(grid.predictions(job for leader in leaders for job in leader.jobs))
    regression_jobs = [job for job, tested in stored.items() if not tested.predictions.task.labels]
    training_summaries = {
        job: record["training_summary"] for job, record in grid.outputs(regression_jobs, ["training_summary"])
    }
    for leader in leaders:
        jobs = [job for job in leader.jobs if job in stored]
        if not jobs:
            continue
        key = PooledSplits(dataset=leader.name, iterations=len(jobs), **leader.pipelines[0]._asdict())
        splits = [stored[job].predictions for job in jobs]
        pooled = StoredPredictions.joined([stored[job] for job in jobs]).predictions
        yield from _curves(key, pooled)
        if pooled.task.labels:
            yield from _confusion_matrix(key, pooled)
        else:
            yield _residuals(
                key, pooled, splits, [training_summaries[job] for job in jobs], leader.metric.objective
            )
        if rule := _decision_rule(key, leader, splits):
            yield rule


def _leaders(ranking: Ranking, choice: PipelineName | None) -> Iterator[SplitGroup]:
    """Yield the choice and the best variant of each of the first learners, each as a group of its own.

    A learner's other variants often look the same.
    """
    [group] = ranking.groups
    best_variants: dict[str, PipelineName] = {}
    for pipeline in ranking.pipelines:
        best_variants.setdefault(pipeline.learner, pipeline)
    shown = [choice, *list(best_variants.values())[:_LEADERS]]
    classes = ranking.grid.stored.datasets[group.name].classes or 2
    max_splits = int(np.ceil(_ENOUGH_PROBABILITIES / (group.mean_of("test_rows") * classes)))
    for pipeline, member, succeeded in zip(ranking.pipelines, group.members, group.succeeded, strict=True):
        if pipeline in shown:
            yield replace(group, members=[member], iterations=group.iterations[succeeded][:max_splits])


def _precision_and_recall(splits: list[Predictions], positive: int) -> tuple[float | None, float | None]:
    """Pool the splits' test rows. None where no row is flagged, or none has the class."""
    correct = sum(float(split.correct_counts[positive]) for split in splits)
    flagged = sum(float(split.predicted_counts[positive]) for split in splits)
    present = sum(float(split.true_counts[positive]) for split in splits)
    return correct / flagged if flagged else None, correct / present if present else None


def _decision_rule(key: PooledSplits, leader: SplitGroup, splits: list[Predictions]) -> DecisionRule | None:
    """Describe how the pipeline turns probabilities into classes. None if it takes the likeliest."""
    rules = leader.recorded("decision_rule")
    thresholds = leader.recorded("threshold")
    if not (rules or thresholds) or all(split.probabilities is None for split in splits):
        return None
    metric = leader.metric
    row = DecisionRule(
        **vars(key),
        rule=rules[0] if rules else None,
        calibrated=2 * sum(leader.recorded("calibrated")) > len(leader.iterations),
        score=leader.mean_of("score"),
        likeliest_score=_mean_score(metric, splits, lambda probabilities: probabilities.argmax(axis=1)),
    )
    task = splits[0].task
    if thresholds and task.positive is not None:
        row.positive = task.labels[task.positive]
        row.thresholds = _THRESHOLDS
        row.threshold_low, row.threshold, row.threshold_high = np.quantile(thresholds, [0, 0.5, 1])
        row.precision, row.recall = _precision_and_recall(splits, task.positive)
        if metric.needs == "labels":
            row.scores = [
                _mean_score(metric, splits, partial(_apply_threshold, task.positive, threshold))
                for threshold in _THRESHOLDS
            ]
    return row


def _mean_score(metric: Metric, splits: list[Predictions], decide: Callable[[Floats], Array]) -> float:
    """Return the splits' mean score if `decide` turned their probabilities into classes."""
    scores = [
        metric.score(split.with_y_pred(decide(split.probabilities)))
        for split in splits
        if split.probabilities is not None
    ]
    return float(nanmean(np.array(scores, dtype=float)))


def _apply_threshold(positive: int, threshold: float, probabilities: Floats) -> Array:
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)


def _curves(key: PooledSplits, pooled: Predictions) -> Iterator[Curve]:
    """Yield the curves of the positive class, or of the rarer of two. More classes are micro-averaged."""
    if pooled.probabilities is None:
        return
    labels = pooled.task.labels
    positive = pooled.task.positive
    if positive is None and len(labels) == 2:
        positive = int(np.argmin(pooled.true_counts))
    classes = list(range(len(labels))) if positive is None else [positive]
    is_positive = (pooled.y_true[:, None] == classes).ravel()
    probability = pooled.probabilities[:, classes].ravel()
    row_weights = np.ones(len(pooled.y_true)) if pooled.weights is None else pooled.weights
    weights = np.repeat(row_weights, len(classes))
    prevalence = float(np.average(is_positive, weights=weights))
    if not 0 < prevalence < 1 or not np.isfinite(probability).all():
        return
    has_weight = weights > 0
    for name, curve in _CURVES.items():
        x, y = curve(is_positive[has_weight], probability[has_weight], weights[has_weight])
        yield Curve(
            **vars(key),
            curve=name,
            positive=None if positive is None else labels[positive],
            positive_share=prevalence,
            x=x.tolist(),
            y=y.tolist(),
        )


def _confusion_matrix(key: PooledSplits, pooled: Predictions) -> Iterator[Confusion]:
    """Yield the entries that are not 0."""
    labels = pooled.task.labels
    flat_indices = pooled.y_true.astype(np.int64) * len(labels) + pooled.y_pred
    entries, counts = np.unique(flat_indices, return_counts=True)
    for entry, rows in zip(entries.tolist(), counts.tolist(), strict=True):
        y_true, y_pred = divmod(entry, len(labels))
        yield Confusion(**vars(key), truth=labels[y_true], predicted=labels[y_pred], rows=rows)


def _residuals(
    key: PooledSplits,
    pooled: Predictions,
    splits: list[Predictions],
    training_summaries: list[Floats],
    objective: Objective,
) -> Residuals:
    """Summarise the errors of a regression, beside those of always predicting the training median."""
    errors = pooled.y_pred - pooled.y_true
    # The test rows' own median would be hindsight, which no model can match where the target drifts.
    training_medians = [
        split.task.baseline_predictions(summary, split.y_true, None, None, "absolute").y_pred
        for split, summary in zip(splits, training_summaries, strict=True)
    ]
    sample = np.random.default_rng(0).permutation(len(errors))[:_MAX_SCATTER_POINTS]
    return Residuals(
        **vars(key),
        mean_miss=pooled.mean(np.abs(errors)),
        guessing_miss=pooled.mean(np.abs(pooled.y_true - np.concatenate(training_medians))),
        usual_miss=quantile(np.abs(errors), 0.9, pooled.weights),
        bias=pooled.mean(errors),
        quantile=objective if isinstance(objective, float) else None,
        coverage=pooled.mean(errors >= 0),
        truth=pooled.y_true[sample].tolist(),
        predicted=pooled.y_pred[sample].tolist(),
    )
