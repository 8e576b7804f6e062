"""What a study's `explain` asks for: permutation importances, learning curves and scores by subgroup."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bench._analysis.grid import ResultGrid, SplitGroup, nanmean
from bench._analysis.jackknife import scores_with_intervals
from bench._analysis.ranking import Ranking
from bench._analysis.subgroups import subgroup_scores, subgroups_by
from bench._arrays import Floats
from bench._stats import ALPHA
from bench._stats.split_losses import MIN_SPLITS_FOR_T, SplitLosses
from bench._store.records import Record
from bench._store.result_rows import Importance, LearningPoint
from bench._store.schema import Row
from bench._store.scores import StoredPredictions
from bench._study.protocol import Explain

_OUTPUTS = ("importance_features", "importance_values", "importance_errors", "curve_rows", "curve_scores")


def explanations(grid: ResultGrid, rankings: dict[str, Ranking]) -> Iterator[Row]:
    """Explain every ranked pipeline on every data set, from its successful jobs."""
    settings = Explain.model_validate_json(grid.stored.run.explain or "{}")
    if settings == Explain():
        return
    for ranking in rankings.values():
        yield from _explain_dataset(ranking.groups[0], settings)


def _explain_dataset(group: SplitGroup, settings: Explain) -> Iterator[Row]:
    grid = group.grid
    dataset = grid.stored.datasets[group.name]
    subgroups = subgroups_by(grid.stored, group.name, settings.by)
    # A job that this run left out may hold explanations by another metric, or for other training sizes.
    needed = set(settings.outputs(group.metric.score_id(dataset.positive), dataset.features or []))
    for member, succeeded in zip(group.members, group.succeeded, strict=True):
        pipeline = replace(group, members=[member], iterations=group.iterations[succeeded])
        if needed and all(needed <= set(outputs) for outputs in pipeline.recorded("stored_outputs")):
            by_job = dict(grid.outputs(pipeline.jobs, _OUTPUTS))
            records = [by_job[job] for job in sorted(by_job)]
            if settings.importance:
                yield from _importances(pipeline, records)
            if settings.curve:
                yield from _learning_curve(pipeline, records)
        if subgroups:
            splits = [predictions for _, predictions in grid.predictions(pipeline.jobs)]
            if splits:
                yield from subgroup_scores(pipeline, StoredPredictions.joined(splits), subgroups)


def _on_same_splits(pipeline: SplitGroup, values: Floats, row_variance: Floats | None) -> SplitLosses:
    """Treat each row of `values` as one method's losses on the pipeline's splits."""
    if values.shape[1] >= MIN_SPLITS_FOR_T:
        row_variance = None
    return replace(
        pipeline.split_losses, losses=values, imputed=None, jackknife=None, row_variance=row_variance
    )


def _importances(pipeline: SplitGroup, records: list[Record]) -> Iterator[Importance]:
    """Yield each column's mean permutation importance, the largest first.

    A record lists what was permuted: first each column alone, and then each cluster of correlated ones.
    """
    records = [record for record in records if np.isfinite(record["importance_values"]).all()]
    if not records:
        return
    permuted = [json.loads(text) for text in records[0]["importance_features"]]
    features = [columns[0] for columns in permuted if len(columns) == 1]
    # Clusters come last, so a feature gets the index of its cluster if it has one.
    cluster_index = {feature: index for index, columns in enumerate(permuted) for feature in columns}

    values = np.column_stack([record["importance_values"] for record in records])
    standard_errors = np.column_stack([record["importance_errors"] for record in records])
    estimate = _on_same_splits(pipeline, values, nanmean(standard_errors**2)).means()
    low, high = estimate.confidence_interval()
    for index in np.argsort(-estimate.mean[: len(features)], kind="stable").tolist():
        feature = features[index]
        cluster = cluster_index[feature]
        related = [other for other in permuted[cluster] if other != feature]
        yield Importance(
            **pipeline.pipelines[0]._asdict(),
            dataset=pipeline.name,
            feature=feature,
            metric=pipeline.metric.name,
            importance=estimate.mean[index],
            importance_low=low[index],
            importance_high=high[index],
            related=related,
            joint_importance=estimate.mean[cluster] if related else None,
            joint_low=low[cluster] if related else None,
        )


def _learning_curve(pipeline: SplitGroup, records: list[Record]) -> Iterator[LearningPoint]:
    """Yield the mean score at each training size. The last is the study's own score, on all training rows."""
    if any(record["curve_rows"] is None for record in records):
        return
    metric = pipeline.metric
    # Both have shape (sizes, splits).
    train_rows = np.column_stack([record["curve_rows"] for record in records])
    train_rows = np.vstack([train_rows, pipeline["train_rows"]])
    losses = metric.loss(1.0) * np.column_stack([record["curve_scores"] for record in records])
    losses = np.vstack([losses, pipeline.split_losses.losses])
    # A size that was too small for the learner on some split is left out.
    ascending = np.argsort(train_rows.mean(axis=1), kind="stable")
    sizes = [size for size in ascending if np.isfinite(losses[size]).all()]

    row_variance = pipeline.split_losses.row_variance
    if row_variance is not None:
        row_variance = np.repeat(row_variance, len(sizes))
    curve = _on_same_splits(pipeline, losses[sizes], row_variance)
    full_size = len(sizes) - 1
    is_behind = curve.mean_differences(full_size).below_p() <= ALPHA
    for index, (score, low, high) in enumerate(scores_with_intervals(metric, curve.means()).T):
        yield LearningPoint(
            **pipeline.pipelines[0]._asdict(),
            dataset=pipeline.name,
            metric=metric.name,
            train_rows=round(train_rows[sizes[index]].mean()),
            score=score,
            score_low=low,
            score_high=high,
            is_behind=bool(is_behind[index]),
        )
