"""Dates on which the target, or a model's errors, depend: a trend, a season, or neighbours that are alike.

Random splits then score a model that fills gaps between known days. In use it must predict later ones.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bench._arrays import Floats, Ints
from bench._columns.base import ColumnValues
from bench._datasets.inspection import names
from bench._datasets.inspection.quick_model import (
    FOLDS,
    Sample,
    analysis_of_variance,
    numbers_of,
    ranks,
    standardised,
)

_MIN_DATES, _MIN_ROWS = 8, 40
# For all tests of one column together (Bonferroni).
_LEVEL = 0.005
_BLOCKS = (2, 8, 32)
_MIN_ROWS_OF_A_BLOCK = 10
# Dates in no order that span more days than this describe a person or a thing, as a date of hiring does.
_MAX_SPAN_OF_EVENTS = 25 * 365
_MAX_TESTED_FEATURES = 20


@dataclass(frozen=True)
class TimeDependence:
    column: ColumnValues
    # The quick model's scores, such as "AUC 0.85".
    score_forward: str
    score_at_random: str


def may_be_time(column: ColumnValues) -> bool:
    """Whether it holds dates, or years in whose order the rows are. Unsorted years describe a thing."""
    if "date" in column.type.encodings:
        return True
    if not (column.type.is_plain_number and names.names_the_year(column.name)):
        return False
    steps = np.diff(column.values())
    are_years = ((column.meanings >= 1900) & (column.meanings <= 2100)).all()
    return bool(are_years and ((steps >= 0).all() or (steps <= 0).all()))


def find_time(candidates: Sequence[ColumnValues], sample: Sample) -> TimeDependence | None:
    """Find the column of the rows' times, if anything depends on it."""
    dates = _event_times(candidates) if len(sample) >= _MIN_ROWS else []
    if not dates:
        return None
    undated = sample.without([each.name for each in dates])
    residuals = sample.outcomes - undated.predicted(sample.random_folds())
    p_values = [
        _p_of_dependence(sample.values[:, sample.position(each.name)], undated, residuals) for each in dates
    ]
    if min(p_values) >= _LEVEL:
        return None
    column = dates[int(np.argmin(p_values))]
    order = np.argsort(sample.values[:, sample.position(column.name)], kind="stable")
    blocks = np.array_split(order, FOLDS + 1)
    forward = sample.predicted(
        [(np.concatenate(blocks[:number]), blocks[number]) for number in range(1, len(blocks))]
    )
    return TimeDependence(
        column, sample.score(forward), sample.score(sample.predicted(sample.random_folds()))
    )


def _event_times(candidates: Sequence[ColumnValues]) -> list[ColumnValues]:
    """Pick the dates that may say when a row happened. Where the rows are in the order of some, those do."""
    ordered, others = [], []
    for column in candidates:
        if column.cardinality < _MIN_DATES:
            continue
        days = numbers_of(column)
        known = days[~np.isnan(days)]
        # A date that only some rows have, such as that of a cancellation, is not the row's own.
        if len(known) < 0.9 * len(days) or names.names_a_birth(column.name):
            continue
        steps = np.diff(known)
        if min((steps > 0).sum(), (steps < 0).sum()) <= 0.1 * np.count_nonzero(steps):
            ordered.append(column)
        elif np.ptp(np.quantile(known, [0.01, 0.99])) <= _MAX_SPAN_OF_EVENTS:
            others.append(column)
    return ordered or others


def _p_of_dependence(days: Floats, undated: Sample, residuals: Floats) -> float:
    is_dated = ~np.isnan(days)
    days, residuals = days[is_dated], _robust(residuals[is_dated])
    p_values = []
    for series in (
        _robust(undated.outcomes[is_dated]),
        residuals,
        ranks(np.square(residuals).sum(axis=1))[:, None],
    ):
        p_values += [analysis_of_variance(series, each)[1] for each in _groupings(days)]
        p_values.append(_p_of_autocorrelation(series, days))
    # A feature's effect may change while the target's mean does not (a score test for parameter instability).
    features = np.column_stack(
        [np.zeros(len(days)), *map(ranks, undated.values[is_dated].T[:_MAX_TESTED_FEATURES])]
    )
    for feature in standardised(features).T[1:]:
        scores = residuals * feature[:, None]
        p_values += [analysis_of_variance(scores, _blocks(days, count))[1] for count in _BLOCKS[:2]]
    return min(p_values) * len(p_values)


def _groupings(days: Floats) -> Iterator[Ints]:
    for count in _BLOCKS:
        if len(days) >= count * _MIN_ROWS_OF_A_BLOCK:
            yield _blocks(days, count)
    yield (np.floor(days) % 7).astype(np.int64)
    yield (days % 1 * 24).astype(np.int64)


def _blocks(days: Floats, count: int) -> Ints:
    return np.asarray(ranks(days) * count, np.int64)


def _p_of_autocorrelation(series: Floats, days: Floats) -> float:
    """Test the lag-one autocorrelation, with the rows of one day in random order."""
    from scipy.special import ndtr

    ordered = standardised(series)[np.lexsort((np.random.default_rng(0).random(len(days)), days))]
    products = (ordered[1:] * ordered[:-1]).sum(axis=1)
    return float(ndtr(-products.sum() / (np.sqrt(np.square(products).sum()) + 1e-12)))


def _robust(series: Floats) -> Floats:
    """Clip the far values, which would break the tests' normal approximation."""
    return standardised(series).clip(-4, 4)
