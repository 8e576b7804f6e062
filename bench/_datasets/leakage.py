"""Leaks: a column that is the target in disguise. One that is merely strong still makes errors."""

from __future__ import annotations

from math import lgamma, log
from typing import Literal

import numpy as np

from bench._arrays import Array, Bools, Floats, Ints
from bench._columns.base import ColumnValues

Leak = Literal["values", "gaps", "ranges", "apart"]

# In fewer rows, columns follow the target by chance.
_ENOUGH_ROWS = 20
_LOG_CHANCE = log(1e-4)
# A leak leaves at most this share of the errors that guessing the largest class makes.
_LEAK_ERRORS = 0.02
# A price in cents, with tax or as a logarithm passes this, even when rounded. The best column of the Yacht
# data, which follows from physics, has 0.99.
_RANK_CORRELATION = 0.999
_SAMPLED_ROWS = 5000
_MAX_BANDS = 50


def leak_of(feature: ColumnValues, target: Array) -> Leak | None:
    """`target` holds class numbers, or amounts as floats."""
    if len(target) < _ENOUGH_ROWS:
        return None
    is_gap = feature.raw.codes < 0
    if target.dtype.kind == "f":
        return _leak_of_amounts(feature, target, is_gap)
    if is_gap.any() and (_marks_a_class(is_gap, target) or _marks_a_class(~is_gap, target)):
        return "gaps"
    if feature.levels is None and feature.cardinality > 2 * (target.max() + 1) and is_gap.mean() < 0.5:
        cut = _cut(feature.values()[~is_gap], target[~is_gap])
        if cut is not None:
            return cut
    return "values" if _values_tell_the_class(feature, target) else None


def _marks_a_class(marked: Bools, target: Ints) -> bool:
    """Whether the marked rows are of one class, and are most of it."""
    sizes = np.bincount(target)
    found = np.bincount(target[marked], minlength=len(sizes))
    label = found.argmax()
    share, strays = sizes[label] / len(target), found.sum() - found[label]
    is_pure = strays <= _LEAK_ERRORS * found.sum() * (1 - share)
    is_most = found[label] >= sizes[label] / 2
    # Where nearly all rows are of one class, the others must be missed too often for chance.
    expected_strays = found.sum() * (1 - share)
    return bool(is_pure and is_most and found[label] * log(share) < _LOG_CHANCE and expected_strays >= 3)


def _values_tell_the_class(feature: ColumnValues, target: Ints) -> bool:
    rows, classes, values = len(target), int(target.max()) + 1, len(feature.meanings) + 1
    guessing_errors = rows - np.bincount(target).max()
    # Among copied rows, or those of one patient, any column with many values tells the class.
    most_values = max(2 * classes, 6) if feature.levels is None else max(2 * classes, rows / 10)
    if feature.cardinality > most_values or guessing_errors < 5:
        return False
    pairs = (feature.raw.codes + np.int64(1)) * classes + target
    if values * classes <= 10 * rows:
        most = np.bincount(pairs, minlength=values * classes).reshape(values, classes).max(axis=1)
    else:
        seen, counts = np.unique(pairs, return_counts=True)
        most = np.zeros(values, np.int64)
        np.maximum.at(most, seen // classes, counts)
    # A value that only one row has tells its class trivially.
    return bool(rows - most[most > 1].sum() <= _LEAK_ERRORS * guessing_errors)


def _cut(amounts: Floats, bands: Ints) -> Literal["ranges", "apart"] | None:
    """Whether the bands' ranges of amounts do not overlap: they touch as if cut, or lie `apart`."""
    sizes = np.bincount(bands)
    lowest, highest = np.full(len(sizes), np.inf), np.full(len(sizes), -np.inf)
    np.minimum.at(lowest, bands, amounts)
    np.maximum.at(highest, bands, amounts)
    order = np.argsort(lowest)[: np.count_nonzero(sizes)]
    distances = lowest[order][1:] - highest[order][:-1]
    if len(order) < 2 or (distances <= 0).any():
        return None
    chance = lgamma(len(order) + 1) + sum(lgamma(size + 1) for size in sizes) - lgamma(len(bands) + 1)
    if chance > _LOG_CHANCE:
        return None
    # A cut leaves a step like those beside it.
    distinct = np.unique(amounts)
    steps, cuts = np.diff(distinct), np.searchsorted(distinct, highest[order][:-1])
    usual = [np.median(steps[max(0, cut - 10) : cut + 11]) for cut in cuts]
    return "ranges" if np.median(distances / usual) <= 20 else "apart"


def _leak_of_amounts(feature: ColumnValues, target: Floats, is_gap: Bools) -> Leak | None:
    if is_gap.any() and _cut(target, is_gap.astype(np.int64)):
        return "gaps"
    rows = np.flatnonzero(~is_gap)
    if len(rows) < _ENOUGH_ROWS:
        return None
    if 1 < feature.cardinality <= min(_MAX_BANDS, len(rows) / 4):
        bands = np.unique(feature.meanings, return_inverse=True)[1][feature.raw.codes[rows]]
        if _cut(target[rows], bands) == "ranges":
            return "ranges"
    if feature.levels is not None:
        return None
    rows = rows[:: 1 + len(rows) // _SAMPLED_ROWS]
    ranks = [_ranks(each) for each in (feature.values(rows), target[rows])]
    scale = np.sqrt((ranks[0] ** 2).sum() * (ranks[1] ** 2).sum())
    return "values" if abs(ranks[0] @ ranks[1]) > _RANK_CORRELATION * scale else None


def _ranks(amounts: Floats) -> Floats:
    """Around zero. Ties share their mean rank."""
    _, places, counts = np.unique(amounts, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[places] - len(amounts) / 2)
