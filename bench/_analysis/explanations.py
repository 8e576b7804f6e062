"""What a study's `explain` asks for: permutation importances, learning curves and scores by subgroup."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from bench._analysis.grid import ResultGrid, SplitGroup, nanmean
from bench._analysis.jackknife import scores_with_intervals
from bench._analysis.ranking import Ranking
from bench._analysis.subgroups import subgroup_scores, subgroups_by, worst_subgroups
from bench._arrays import Floats
from bench._stats import ALPHA
from bench._stats.estimates import Estimate
from bench._stats.row_jackknife import mean_over_periods
from bench._stats.split_losses import MIN_SPLITS_FOR_T, SplitLosses
from bench._store.prediction_rows import Importance, LearningPoint, SubgroupScore
from bench._store.records import Record
from bench._store.schema import Row
from bench._store.scores import StoredPredictions
from bench._store.tables import PipelineName
from bench._study.protocol import Explain

# The fewest that a job's standard error of an importance has, under splits in time.
_DEGREES_OF_FREEDOM_A_PERIOD = 3
_OUTPUTS = ("importance_features", "importance_values", "importance_errors", "curve_rows", "curve_scores")


def explanations(
    grid: ResultGrid, rankings: dict[str, Ranking], choice: PipelineName | None
) -> Iterator[Row]:
    """Explain every ranked pipeline on every data set, from its successful jobs.

    With importances and no `by`, the choice's worst subgroups are searched for.
    """
    settings = Explain.model_validate_json(grid.stored.run.explain or "{}")
    if settings == Explain():
        return
    for ranking in rankings.values():
        group = ranking.groups[0]
        rows = list(_explain_dataset(group, settings))
        yield from rows
        if settings.importance and not settings.by:
            yield from _worst_subgroups(group, ranking.positions.get(choice, 0) if choice else 0, rows)


def _worst_subgroups(group: SplitGroup, position: int, explained: list[Row]) -> list[SubgroupScore]:
    pipeline = replace(
        group, members=[group.members[position]], iterations=group.iterations[group.succeeded[position]]
    )
    by_importance = [
        row.feature for row in explained if isinstance(row, Importance) and row.pipeline in pipeline.pipelines
    ]
    splits = [tested for _, tested in sorted(group.grid.predictions(pipeline.jobs), key=lambda each: each[0])]
    return worst_subgroups(pipeline, StoredPredictions.joined(splits), by_importance) if splits else []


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

    A record lists what was permuted: first columns alone, and then each cluster of correlated ones. Of very
    many columns it has only the most used ones, and the others count as 0 on that split.
    """
    is_defined = [bool(np.isfinite(record["importance_values"]).all()) for record in records]
    if not any(is_defined):
        return
    records = list(compress(records, is_defined))
    pipeline = replace(pipeline, iterations=pipeline.iterations[is_defined])
    permuted = [[json.loads(text) for text in record["importance_features"]] for record in records]
    features = list(dict.fromkeys(name for split in permuted for columns in split for name in columns))
    index_of = {feature: index for index, feature in enumerate(features)}

    # Shape (alone or with its cluster, features, splits).
    values, errors = np.zeros((2, 2, len(features), len(records)))
    related: dict[str, dict[str, None]] = {feature: {} for feature in features}
    for split, record in enumerate(records):
        measured = zip(permuted[split], record["importance_values"], record["importance_errors"], strict=True)
        for columns, value, error in measured:
            # A column alone stands for its cluster too, until one follows.
            where = slice(int(len(columns) > 1), None), [index_of[name] for name in columns], split
            values[where], errors[where] = value, error
            for name in columns:
                related[name] |= dict.fromkeys(other for other in columns if other != name)

    alone, joint = (_mean_importances(pipeline, *each) for each in zip(values, errors**2, strict=True))
    low, high = alone.confidence_interval()
    joint_low, _ = joint.confidence_interval()
    for index in np.argsort(-alone.mean, kind="stable").tolist():
        others = list(related[features[index]])
        yield Importance(
            **pipeline.pipelines[0]._asdict(),
            dataset=pipeline.name,
            feature=features[index],
            metric=pipeline.metric.name,
            importance=alone.mean[index],
            importance_low=low[index],
            importance_high=high[index],
            related=others,
            joint_importance=joint.mean[index] if others else None,
            joint_low=joint_low[index] if others else None,
        )


def _mean_importances(pipeline: SplitGroup, values: Floats, variances: Floats) -> Estimate:
    """Average importances over the splits. Both arrays have shape (columns, splits)."""
    if not pipeline.grid.stored.goes_by_time(pipeline.name) or np.isnan(variances).any():
        return _on_same_splits(pipeline, values, nanmean(variances)).means()
    losses = pipeline.split_losses
    estimate = mean_over_periods(
        values,
        variances,
        _DEGREES_OF_FREEDOM_A_PERIOD * losses.n_splits,
        losses.sizes(losses.losses + np.maximum(values, 0.0)),
        rescale=losses.is_unbounded,
    )
    # The test goes by relative importances, and the interval keeps its relative width.
    means = values.mean(axis=1)
    ratio = np.divide(means, estimate.mean, out=np.ones(len(means)), where=estimate.mean > 0)
    return replace(estimate, mean=means, variance=estimate.variance * np.maximum(ratio, 1.0) ** 2)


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
