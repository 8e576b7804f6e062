"""A pipeline's score on each subgroup of the test rows, by the values of a feature."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bench._analysis.grid import SplitGroup
from bench._analysis.jackknife import estimate_loss, is_proportion, scores_with_intervals
from bench._analysis.stored import StoredRun
from bench._arrays import Floats, Ints
from bench._methods.metrics.base import Metric
from bench._stats import ALPHA
from bench._store.prediction_rows import SubgroupScore
from bench._store.scores import StoredPredictions
from bench._store.tables import ColumnRow
from bench._wording import number_text

_MIN_ROWS = 30
# A metric that goes by classes needs so many rows outside the subgroup's largest class.
_MIN_MINORITY_ROWS = 5
_MAX_LEVELS = 20
# A numeric feature with more distinct values is binned.
_MAX_UNBINNED_VALUES = 8
# These bound the search where the study names no column.
_MAX_SEARCHED_FEATURES, _MAX_SEARCHED_ROWS, _MAX_KEPT_FEATURES = 20, 100_000, 3


class Subgroups(NamedTuple):
    """The subgroups that one feature makes."""

    labels: list[str]
    # For each row, the index of its subgroup's label.
    codes: Ints


def subgroups_by(stored: StoredRun, dataset: str, by: Sequence[str]) -> dict[str, Subgroups]:
    """Return the subgroups by each of these features that the data set has. Empty without its table."""
    features = stored.datasets[dataset].features or []
    wanted = [name for name in by if name in features]
    table = stored.prepared(dataset) if wanted else None
    if table is None:
        return {}
    subgroups = {}
    for name in wanted:
        column = features.index(name)
        subgroups[name] = _subgroups(table.values[:, column], table.levels[column])
    return subgroups


def _subgroups(values: Floats, levels: tuple[str, ...] | None) -> Subgroups:
    """Divide the rows by a column's values. Those with a missing value are a subgroup too."""
    is_known = ~np.isnan(values)
    known = values[is_known]
    if levels is None and len(np.unique(known)) > _MAX_UNBINNED_VALUES:
        labels, known_codes = _quartile_bins(known)
    else:
        labels, known_codes = _commonest_values(known, levels)
    codes = np.full(len(values), len(labels))
    codes[is_known] = known_codes
    return Subgroups([*labels, "(missing)"], codes)


def _quartile_bins(values: Floats) -> Subgroups:
    """Cut numbers at their quartiles, and name each bin by its lowest and its highest value."""
    distinct = np.unique(values)
    ends = np.unique([*np.quantile(values, [0.25, 0.5, 0.75], method="inverted_cdf"), distinct[-1]])
    starts = [distinct[0], *distinct[np.searchsorted(distinct, ends[:-1], "right")]]
    labels = [
        number_text(start) if start == end else f"{number_text(start)} to {number_text(end)}"
        for start, end in zip(starts, ends, strict=True)
    ]
    return Subgroups(labels, np.searchsorted(ends, values))


def _commonest_values(values: Floats, levels: tuple[str, ...] | None) -> Subgroups:
    """Give each of the commonest values a subgroup, and lump the rest together."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MAX_LEVELS])
    labels = [number_text(value) if levels is None else levels[int(value)] for value in distinct[kept]]
    codes = np.where(np.isin(codes, kept), np.searchsorted(kept, codes), len(kept))
    return Subgroups([*labels, "(other)"], codes)


def subgroup_scores(
    pipeline: SplitGroup, tested: StoredPredictions, subgroups: dict[str, Subgroups]
) -> Iterator[SubgroupScore]:
    """Score each subgroup, and test it against the overall score with a Bonferroni correction."""
    metric = pipeline.metric
    overall_loss = estimate_loss(metric, tested).mean
    n_tests = sum(len(np.unique(codes[tested.rows])) for _, codes in subgroups.values())
    for feature, (labels, codes) in subgroups.items():
        tested_codes = codes[tested.rows]
        for code in np.unique(tested_codes).tolist():
            subgroup = tested.take(tested_codes == code)
            loss = estimate_loss(metric, subgroup)
            score, low, high = scores_with_intervals(metric, loss)[:, 0]
            too_small = _has_too_few_rows(metric, subgroup) or bool(np.isnan(loss.variance[0]))
            p = replace(loss, mean=overall_loss - loss.mean).below_p()[0]
            yield SubgroupScore(
                **pipeline.pipelines[0]._asdict(),
                dataset=pipeline.name,
                metric=metric.name,
                feature=feature,
                level=labels[code],
                test_rows=len(np.unique(subgroup.rows)),
                score=score,
                score_low=None if too_small else low,
                score_high=None if too_small else high,
                overall_score=metric.loss(overall_loss[0]),
                too_small=too_small,
                is_worse=not too_small and bool(p * n_tests <= ALPHA),
            )


def worst_subgroups(
    pipeline: SplitGroup, tested: StoredPredictions, by_importance: Sequence[str]
) -> list[SubgroupScore]:
    """Search the most important features for subgroups that score worse, and keep the few worst features.

    The correction counts every subgroup that was searched.
    """
    stored = pipeline.grid.stored
    kinds = {row.name: row.kind for row in stored.rows(ColumnRow) if row.dataset == pipeline.name}
    features = [name for name in by_importance if kinds.get(name) in ("number", "category", "boolean")]
    if len(tested.rows) > _MAX_SEARCHED_ROWS:
        is_drawn = np.random.default_rng(0).random(tested.rows.max() + 1) < _MAX_SEARCHED_ROWS / len(
            tested.rows
        )
        tested = tested.take(is_drawn[tested.rows])
    subgroups = subgroups_by(stored, pipeline.name, features[:_MAX_SEARCHED_FEATURES])
    rows = list(subgroup_scores(pipeline, tested, subgroups))
    worst_first = sorted(
        (row for row in rows if not row.too_small),
        key=lambda row: (not row.is_worse, -pipeline.metric.loss(row.score or 0.0)),
    )
    kept = list(dict.fromkeys(row.feature for row in worst_first))[:_MAX_KEPT_FEATURES]
    return [row for feature in kept for row in rows if row.feature == feature]


def _has_too_few_rows(metric: Metric, subgroup: StoredPredictions) -> bool:
    """Return whether it is too small for a confidence interval. A row that is tested twice counts once."""
    rows, first_occurrences = np.unique(subgroup.rows, return_index=True)
    if len(rows) < _MIN_ROWS:
        return True
    if not subgroup.predictions.task.labels or is_proportion(metric):
        return False
    majority_rows = np.bincount(subgroup.predictions.y_true[first_occurrences]).max()
    return bool(len(rows) - majority_rows < _MIN_MINORITY_ROWS)
