"""Why: which columns matter, for whom a pipeline fails, and whether more rows would help."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bench._analysis.grid import ResultGrid, SplitGroup, nanmean
from bench._analysis.jackknife import estimate_loss, is_proportion, scores_with_intervals
from bench._analysis.ranking import Ranking
from bench._arrays import Floats, Ints
from bench._stats import ALPHA
from bench._stats.estimates import MIN_SPLITS_FOR_T, SplitLosses
from bench._store.records import Record
from bench._store.result_rows import Importance, LearningPoint, SubgroupScore
from bench._store.schema import Row
from bench._store.scores import StoredPredictions
from bench._study.protocol import Explain
from bench._wording import number_text

_MIN_ROWS = 30
# A metric that goes by classes needs so many rows outside the subgroup's largest class.
_MIN_OF_A_CLASS = 5
_MAX_LEVELS = 20
_MAX_VALUES = 8
_OUTPUTS = ("importance_features", "importance_values", "importance_errors", "curve_rows", "curve_scores")


def explain(grid: ResultGrid, standings: dict[str, Ranking]) -> Iterator[Row]:
    asked = Explain.model_validate_json(grid.stored.run.explain or "{}")
    for standing in standings.values() if asked != Explain() else ():
        [group], dataset = standing.block, grid.stored.datasets[standing.block[0].name]
        subgroups = _subgroups(group, asked.by)
        # A job that this run left out may hold explanations by another metric, or for other shares.
        needed = set(asked.outputs(group.metric.score_id(dataset.positive), dataset.features or []))
        for member, succeeded in zip(group.members, group.succeeded, strict=True):
            own = replace(group, members=[member], iterations=group.iterations[succeeded])
            jobs = [(group.dataset, member, split) for split in own.iterations]
            if needed and all(needed <= set(each) for each in own.recorded("stored_outputs")):
                records = [
                    record for _, record in sorted(grid.outputs(jobs, _OUTPUTS), key=lambda pair: pair[0])
                ]
                yield from _importances(own, records) if asked.importance else ()
                yield from _learning_curve(own, records) if asked.curve else ()
            if subgroups and (parts := [tested for _, tested in grid.predictions(jobs)]):
                yield from _subgroup_scores(own, StoredPredictions.joined(parts), subgroups)


def _over_splits(own: SplitGroup, values: Floats, row_variance: Floats | None) -> SplitLosses:
    by_rows = row_variance if values.shape[1] < MIN_SPLITS_FOR_T else None
    return replace(own.split_losses, losses=values, stand_ins=None, row_noise=None, row_variance=by_rows)


def _importances(own: SplitGroup, records: list[Record]) -> Iterator[Importance]:
    """A record has each column alone, and then each set of closely related ones."""
    records = [each for each in records if np.isfinite(each["importance_values"]).all()]
    if not records:
        return
    sets = [json.loads(each) for each in records[0]["importance_features"]]
    names = [columns[0] for columns in sets if len(columns) == 1]
    values, errors = (
        np.column_stack([each[name] for each in records])
        for name in ("importance_values", "importance_errors")
    )
    estimate = _over_splits(own, values, nanmean(errors**2)).means()
    (low, high), together = (
        estimate.confidence_interval(),
        {column: place for place, each in enumerate(sets) for column in each},
    )
    for column in np.argsort(-estimate.mean[: len(names)], kind="stable").tolist():
        joint = together[names[column]]
        related = [each for each in sets[joint] if each != names[column]]
        yield Importance(
            **own.pipelines[0]._asdict(),
            dataset=own.name,
            feature=names[column],
            metric=own.metric.name,
            importance=estimate.mean[column],
            importance_low=low[column],
            importance_high=high[column],
            related=related,
            joint_importance=estimate.mean[joint] if related else None,
            joint_low=low[joint] if related else None,
        )


def _learning_curve(own: SplitGroup, records: list[Record]) -> Iterator[LearningPoint]:
    """The last point is the study's own score."""
    if any(each["curve_rows"] is None for each in records):
        return
    rows = np.column_stack(
        [
            np.append(each["curve_rows"], full)
            for each, full in zip(records, own["train_rows"][0], strict=True)
        ]
    )
    losses = np.vstack(
        [
            own.metric.loss(1.0) * np.column_stack([each["curve_scores"] for each in records]),
            own.split_losses.losses,
        ]
    )
    # A share that was too small for the learner on some split is left out.
    kept = [
        point for point in np.argsort(rows.mean(axis=1), kind="stable") if np.isfinite(losses[point]).all()
    ]
    by_rows = own.split_losses.row_variance
    points = _over_splits(own, losses[kept], None if by_rows is None else np.repeat(by_rows, len(kept)))
    gains = replace(points.mean_gaps(len(kept) - 1), mean=points.gains_over(len(kept) - 1).mean(axis=1))
    for place, (score, low, high) in enumerate(scores_with_intervals(own.metric, points.means()).T):
        yield LearningPoint(
            **own.pipelines[0]._asdict(),
            dataset=own.name,
            metric=own.metric.name,
            train_rows=round(rows[kept[place]].mean()),
            score=score,
            score_low=low,
            score_high=high,
            is_behind=bool(gains.below_p()[place] <= ALPHA),
        )


def _subgroups(group: SplitGroup, by: Sequence[str]) -> dict[str, tuple[list[str], Ints]]:
    """For each column, its levels and each row's place among them."""
    stored = group.grid.stored
    names = stored.datasets[group.name].features or []
    wanted = [name for name in by if name in names]
    if not wanted or (table := stored.prepared(group.name)) is None:
        return {}
    return {
        name: _levels(table.values[:, names.index(name)], table.levels[names.index(name)]) for name in wanted
    }


def _levels(cells: Floats, levels: tuple[str, ...] | None) -> tuple[list[str], Ints]:
    """Numbers with many values are cut into quarters, and the rarest of many levels go together."""
    is_known = ~np.isnan(cells)
    values, codes, counts = np.unique(cells[is_known], return_inverse=True, return_counts=True)
    if levels is None and len(values) > _MAX_VALUES:
        ends = np.unique(
            [*np.quantile(cells[is_known], [0.25, 0.5, 0.75], method="inverted_cdf"), values[-1]]
        )
        starts = [values[0], *values[np.searchsorted(values, ends[:-1], "right")]]
        names = [
            number_text(start) + ("" if start == end else f" to {number_text(end)}")
            for start, end in zip(starts, ends, strict=True)
        ]
        codes = np.searchsorted(ends, cells[is_known])
    else:
        shown = np.sort(np.argsort(-counts, kind="stable")[:_MAX_LEVELS])
        names = [number_text(each) if levels is None else levels[int(each)] for each in values[shown]] + [
            "(other)"
        ]
        codes = np.where(np.isin(codes, shown), np.searchsorted(shown, codes), len(shown))
    places = np.full(len(cells), len(names))
    places[is_known] = codes
    return [*names, "(missing)"], places


def _subgroup_scores(
    own: SplitGroup, tested: StoredPredictions, subgroups: dict[str, tuple[list[str], Ints]]
) -> Iterator[SubgroupScore]:
    metric = own.metric
    overall = estimate_loss(metric, tested).mean
    count = sum(len(np.unique(places[tested.rows])) for _, places in subgroups.values())
    for feature, (levels, places) in subgroups.items():
        for level in np.unique(places[tested.rows]).tolist():
            part = tested.take(places[tested.rows] == level)
            rows, first = np.unique(part.rows, return_index=True)
            loss, is_small = estimate_loss(metric, part), len(rows) < _MIN_ROWS
            if part.predictions.task.labels and not is_proportion(metric):
                is_small |= len(rows) - np.bincount(part.predictions.y_true[first]).max() < _MIN_OF_A_CLASS
            is_small = bool(is_small or np.isnan(loss.variance[0]))
            score, low, high = scores_with_intervals(metric, loss)[:, 0]
            yield SubgroupScore(
                **own.pipelines[0]._asdict(),
                dataset=own.name,
                metric=metric.name,
                feature=feature,
                level=levels[level],
                test_rows=len(rows),
                score=score,
                score_low=None if is_small else low,
                score_high=None if is_small else high,
                overall_score=metric.loss(overall[0]),
                too_small=is_small,
                is_worse=not is_small
                and bool(replace(loss, mean=overall - loss.mean).below_p()[0] * count <= ALPHA),
            )
