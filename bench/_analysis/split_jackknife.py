"""Computes the jackknife of one data set's jobs from their stored predictions, for any metric."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bench._analysis.jackknife import JACKKNIFE_PARTS, is_proportion
from bench._arrays import Bools, Floats, Ints
from bench._methods import registry
from bench._methods.metrics.base import Metric
from bench._stats.row_jackknife import BlockJackknife, RowJackknife
from bench._stats.time_blocks import blocks_in_time, blocks_per_period
from bench._store.scores import StoredPredictions, joined_predictions
from bench._task.base import Predictions

# More parts give the tests more degrees of freedom. Each costs one call of the metric on each split.
_MAX_PARTS = 100
_CALLS_PER_PIPELINE = 800
_MAX_DATASETS_FOR_MORE_PARTS = 3
_MAX_ROWS_FOR_MORE_PARTS = 2000
# Parts with so many rows, of each class, are scored alone. That is as good as leaving them out, and quicker.
_MIN_ROWS_TO_SCORE_ALONE = 200
# Refitting is measured on so many pairs of predictions for one row.
_MIN_PAIRS, _MAX_PAIRS = 50, 2000


def n_parts_for(metric: Metric, splits: Sequence[StoredPredictions], datasets: int) -> int:
    """Return into how many parts to deal the test rows of random splits."""
    is_quick = (
        datasets <= _MAX_DATASETS_FOR_MORE_PARTS
        and len(splits[0].rows) <= _MAX_ROWS_FOR_MORE_PARTS
        and (metric.costs or metric in registry.builtin_metrics(splits[0].predictions.task.name))
    )
    if not is_quick:
        return JACKKNIFE_PARTS
    return min(max(_CALLS_PER_PIPELINE // len(splits), JACKKNIFE_PARTS), _MAX_PARTS)


def part_deviations(metric: Metric, predictions: Predictions, parts: Ints, n_parts: int) -> Floats:
    """Return what each part of the rows adds to the loss, so that the squares sum to the loss's variance.

    A part without which the metric is undefined, such as the one with all rows of a class, adds nothing.
    """
    loss = metric.loss_or_nan(predictions)
    if math.isnan(loss):
        return np.full(n_parts, np.nan)
    shares = np.bincount(parts, predictions.weights, n_parts)
    shares = shares / shares.sum()
    rows = np.bincount(predictions.y_true).min() if predictions.task.labels else len(parts)
    deviations = np.zeros(n_parts)
    for part in np.flatnonzero((shares > 0) & (shares < 1)).tolist():
        if rows * shares[part] >= _MIN_ROWS_TO_SCORE_ALONE:
            deviations[part] = (metric.loss_or_nan(predictions.take(parts == part)) - loss) * shares[part]
        else:
            others = metric.loss_or_nan(predictions.take(parts != part))
            deviations[part] = (loss - others) * (1 - shares[part])
    deviations = np.nan_to_num(deviations)
    # The loss is the parts' own mean, so a large part deviates too little from it.
    return np.asarray((deviations - shares * deviations.sum()) / np.sqrt(1 - np.where(shares < 1, shares, 0)))


class _Split(NamedTuple):
    """How the jackknife treats one split's test rows."""

    parts: Ints
    # One over the number of splits that test each row. None if that is the same for all rows.
    weights: Floats | None
    # The positions of the rows whose predictions are compared with another split's.
    retested: Ints


class SplitJackknifer:
    """Takes a data set's predictions job by job, and keeps little of each.

    `baselines` has the baseline's predictions by split, and `shape` is (pipelines, splits). `times` has each
    row's time, if the splits go forward in time.
    """

    def __init__(
        self,
        metric: Metric,
        baselines: Mapping[int, StoredPredictions],
        shape: tuple[int, ...],
        n_parts: int,
        times: Ints | None = None,
    ) -> None:
        self._metric = metric
        self._is_in_time = times is not None
        tested = StoredPredictions.joined(list(baselines.values()))
        starts = np.cumsum([len(split.rows) for split in baselines.values()])[:-1]
        _, row_codes, self._tests_by_row = np.unique(tested.rows, return_inverse=True, return_counts=True)
        if times is None:
            parts = _random_parts(tested.groups, n_parts)
        else:
            n_blocks = blocks_per_period(len(baselines))
            parts = np.concatenate(
                [blocks_in_time(times[each.rows], n_blocks) for each in baselines.values()]
            )
        self._n_parts = int(parts.max()) + 1
        self._degrees_of_freedom = self._n_parts - 1
        if times is not None:
            self._degrees_of_freedom = sum(len(np.unique(each)) - 1 for each in np.split(parts, starts))

        weights = 1 / self._tests_by_row[row_codes]
        # A user's function may take no weights.
        weighted = replace(tested.predictions, weights=weights)
        self._is_weighted = bool(np.ptp(weights)) and not math.isnan(metric.loss_or_nan(weighted))
        pairs = _pairs_of_tests(tested.rows)
        is_retested = np.isin(np.arange(len(parts)), pairs)
        self._pair_parts = parts[pairs[0]] % JACKKNIFE_PARTS
        # The pairs' positions among the retested predictions alone.
        self._pairs = np.searchsorted(np.flatnonzero(is_retested), pairs)
        by_split = zip(
            baselines, *(np.split(each, starts) for each in (parts, weights, is_retested)), strict=True
        )
        self._splits = {
            split: _Split(its_parts, its_weights if self._is_weighted else None, np.flatnonzero(its_retested))
            for split, its_parts, its_weights, its_retested in by_split
        }

        self._test_rows = len(parts) / len(baselines)
        methods, splits = shape[0] + 1, shape[1]
        self._deviations = np.full((methods, splits, self._n_parts), np.nan)
        self._shifts = np.zeros((methods, splits))
        self._retested: list[dict[int, Predictions]] = [{} for _ in range(methods)]
        for split, baseline in baselines.items():
            self.add(-1, split, baseline.predictions)

    def add(self, pipeline: int, split: int, predictions: Predictions) -> None:
        if split not in self._splits:
            return
        parts, weights, retested = self._splits[split]
        self._retested[pipeline][split] = predictions.take(retested)
        if weights is not None:
            plain_loss = self._metric.loss_or_nan(predictions)
            own_weights = 1.0 if predictions.weights is None else predictions.weights
            predictions = replace(predictions, weights=weights * own_weights)
            self._shifts[pipeline, split] = self._metric.loss_or_nan(predictions) - plain_loss
        self._deviations[pipeline, split] = part_deviations(self._metric, predictions, parts, self._n_parts)

    def result(self, imputed: Bools, train_rows: float) -> RowJackknife | None:
        """Return the jackknife, with the baseline last. `imputed` marks the jobs that count as it."""
        if not self._degrees_of_freedom or np.isnan(self._deviations[:-1]).all():
            return None
        self._deviations[:-1] = np.where(imputed[:, :, None], self._deviations[-1], self._deviations[:-1])
        self._shifts[:-1] = np.where(imputed, self._shifts[-1], self._shifts[:-1])
        split_rows = train_rows + self._test_rows
        tests = self._tests_by_row
        return (BlockJackknife if self._is_in_time else RowJackknife)(
            deviations=self._deviations,
            shifts=self._shifts,
            refit_deviations=np.array(
                [self._refit_deviations(each, self._test_rows / split_rows) for each in self._retested]
            ),
            degrees_of_freedom=self._degrees_of_freedom,
            tested_rows=len(tests),
            split_rows=split_rows,
            design_effect=float((tests**2).mean() / tests.mean() ** 2) if self._is_weighted else 1.0,
            is_discrete=is_proportion(self._metric) or bool(self._metric.costs),
        )

    def _refit_deviations(self, retested: Mapping[int, Predictions], changed_share: float) -> Floats:
        """Compare two splits' predictions for the same rows. `changed_share` of their training differs."""
        n_pairs = len(self._pair_parts)
        if n_pairs < _MIN_PAIRS or len(retested) < len(self._splits):
            return np.full(JACKKNIFE_PARTS, np.nan)
        predictions = joined_predictions([retested[split] for split in self._splits])
        first, second = (
            part_deviations(self._metric, predictions.take(side), self._pair_parts, JACKKNIFE_PARTS)
            for side in self._pairs
        )
        return np.asarray((first - second) * math.sqrt(n_pairs / (2 * changed_share)))


def _random_parts(groups: Ints, n_parts: int) -> Ints:
    """Deal groups into parts at random. Dealt in turn, the parts of a sorted table would be stratified."""
    distinct, codes = np.unique(groups, return_inverse=True)
    return np.asarray(np.random.default_rng(0).permutation(len(distinct))[codes] % n_parts)


def _pairs_of_tests(rows: Ints) -> Ints:
    """Return the positions of disjoint pairs of equal rows, shape (2, pairs)."""
    order = np.argsort(rows, kind="stable")
    in_order = rows[order]
    earlier_tests = np.arange(len(rows)) - np.searchsorted(in_order, in_order)
    seconds = np.random.default_rng(0).permutation(np.flatnonzero(earlier_tests % 2))[:_MAX_PAIRS]
    return np.array([order[seconds - 1], order[seconds]])
