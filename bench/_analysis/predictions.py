"""What each data set's leaders predicted: curves, confusion matrices, residuals and decision rules."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bench._analysis.grid import ResultGrid, SplitGroup, nanmean
from bench._analysis.ranking import Ranking
from bench._arrays import Array, Floats
from bench._stats import curves
from bench._store.result_rows import Confusion, Curve, DecisionRule, EnsembleWeight, PooledSplits, Residuals
from bench._store.schema import Row
from bench._store.scores import StoredPredictions
from bench._store.tables import PipelineName
from bench._task.base import Predictions
from bench._task.regression import quantile

_LEADERS = 3
_MAX_POINTS = 400
_THRESHOLDS = [0.002, 0.005, *(step / 100 for step in range(1, 100))]
# Further splits are not read once a pipeline has so many probabilities: they would not move a curve.
_ENOUGH_PROBABILITIES = 300_000
_CURVES = {"roc": curves.roc, "precision_recall": curves.precision_recall, "calibration": curves.calibration}


def leaders_predictions(
    grid: ResultGrid, standings: dict[str, Ranking], choice: PipelineName | None
) -> Iterator[Row]:
    """From the test rows of several splits together."""
    shown = [own for standing in standings.values() for own in _leaders(standing, choice)]
    found = dict(
        grid.predictions((own.dataset, own.members[0], split) for own in shown for split in own.iterations)
    )
    of_numbers = (job for job, tested in found.items() if not tested.predictions.task.labels)
    summaries = {
        job: each["training_summary"] for job, each in grid.outputs(of_numbers, ["training_summary"])
    }
    for own in shown:
        if jobs := [
            job for split in own.iterations if (job := (own.dataset, own.members[0], split)) in found
        ]:
            parts = [found[job] for job in jobs]
            whose = PooledSplits(dataset=own.name, iterations=len(parts), **own.pipelines[0]._asdict())
            whole = StoredPredictions.joined(parts).predictions
            yield from _curves(whose, whole)
            if whole.task.labels:
                yield from _confusions(whose, whole)
            else:
                yield _residuals(whose, whole, [(summaries[job], found[job].predictions) for job in jobs])
            yield from _decision(whose, own, [part.predictions for part in parts])


def _leaders(standing: Ranking, choice: PipelineName | None) -> Iterator[SplitGroup]:
    """The choice, and the best variant of each of the first learners, since variants often look the same."""
    [group], best = standing.block, dict[str, PipelineName]()
    for pipeline in standing.pipelines:
        best.setdefault(pipeline.learner, pipeline)
    per_split = group.mean_of("test_rows") * (standing.grid.stored.datasets[group.name].classes or 2)
    for pipeline, member, succeeded in zip(standing.pipelines, group.members, group.succeeded, strict=True):
        if pipeline in (choice, *list(best.values())[:_LEADERS]):
            splits = group.iterations[succeeded][: int(np.ceil(_ENOUGH_PROBABILITIES / per_split))]
            yield replace(group, members=[member], iterations=splits)


def _decision(whose: PooledSplits, own: SplitGroup, parts: list[Predictions]) -> Iterator[DecisionRule]:
    rules, thresholds = own.recorded("decision_rule"), own.recorded("threshold")
    given = [(part, part.probabilities) for part in parts if part.probabilities is not None]
    if not (rules or thresholds) or not given:
        return

    def score(decide: Callable[[Floats], Array]) -> float:
        scores = [own.metric.score(part.with_y_pred(decide(probabilities))) for part, probabilities in given]
        return float(nanmean(np.array(scores, dtype=float)))

    task = parts[0].task
    row = DecisionRule(
        **vars(whose),
        rule=next(iter(rules), None),
        calibrated=2 * sum(own.recorded("calibrated")) > len(own.iterations),
        score=own.mean_of("score"),
        likeliest_score=score(lambda probabilities: probabilities.argmax(axis=1)),
    )
    if thresholds and (positive := task.positive) is not None:
        row.positive, row.thresholds = task.labels[positive], _THRESHOLDS
        row.threshold_low, row.threshold, row.threshold_high = np.quantile(thresholds, [0, 0.5, 1])
        if own.metric.needs == "labels":
            row.scores = [score(partial(_flagged, positive, threshold)) for threshold in _THRESHOLDS]
    yield row


def _flagged(positive: int, threshold: float, probabilities: Floats) -> Array:
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)


def ensemble_weights(grid: ResultGrid) -> Iterator[EnsembleWeight]:
    mixed = grid.jobs[grid.jobs["ensemble_weights"].notna()].groupby(
        ["dataset", "learner", "variant"], sort=False
    )
    for (dataset, learner, variant), texts in mixed["ensemble_weights"]:
        weights = pd.DataFrame(map(json.loads, texts)).fillna(0.0)
        for member, weight in weights.mean().sort_values(ascending=False, kind="stable").items():
            used = int((weights[member] > 0).sum())
            yield EnsembleWeight(
                dataset=dataset,
                learner=learner,
                variant=variant,
                member=member,
                weight=weight,
                splits_used=used,
            )


def _curves(whose: PooledSplits, whole: Predictions) -> Iterator[Curve]:
    if whole.probabilities is None:
        return
    labels, positive = whole.task.labels, whole.task.positive
    if positive is None and len(labels) == 2:
        positive = int(np.argmin(whole.true_counts))
    # Without a positive class, each class of each row is one case.
    columns = list(range(len(labels))) if positive is None else [positive]
    is_positive, probability = (
        (whole.y_true[:, None] == columns).ravel(),
        whole.probabilities[:, columns].ravel(),
    )
    weights = np.repeat(np.ones(len(whole.y_true)) if whole.weights is None else whole.weights, len(columns))
    share = float(np.average(is_positive, weights=weights))
    if 0 < share < 1 and np.isfinite(probability).all():
        for name, curve in _CURVES.items():
            x, y = curve(is_positive[weights > 0], probability[weights > 0], weights[weights > 0])
            label = None if positive is None else labels[positive]
            yield Curve(
                **vars(whose), curve=name, positive=label, positive_share=share, x=x.tolist(), y=y.tolist()
            )


def _confusions(whose: PooledSplits, whole: Predictions) -> Iterator[Confusion]:
    labels = whole.task.labels
    cells, counts = np.unique(whole.y_true.astype(np.int64) * len(labels) + whole.y_pred, return_counts=True)
    for cell, rows in zip(cells.tolist(), counts.tolist(), strict=True):
        y_true, predicted = divmod(cell, len(labels))
        yield Confusion(**vars(whose), truth=labels[y_true], predicted=labels[predicted], rows=rows)


def _residuals(
    whose: PooledSplits, whole: Predictions, splits: list[tuple[Floats, Predictions]]
) -> Residuals:
    """`splits` has the summary of each split's training rows, and its part of `whole`."""
    errors = whole.y_pred - whole.y_true
    # The test rows' own median would be hindsight, which no model can match where the target drifts.
    medians = np.concatenate(
        [
            part.task.baseline_predictions(summary, part.y_true, None, None, "absolute").y_pred
            for summary, part in splits
        ]
    )
    shown = np.random.default_rng(0).permutation(len(errors))[:_MAX_POINTS]
    return Residuals(
        **vars(whose),
        mean_miss=whole.mean(np.abs(errors)),
        guessing_miss=whole.mean(np.abs(whole.y_true - medians)),
        usual_miss=quantile(np.abs(errors), 0.9, whole.weights),
        bias=whole.mean(errors),
        truth=whole.y_true[shown].tolist(),
        predicted=whole.y_pred[shown].tolist(),
    )
