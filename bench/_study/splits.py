"""Outer splits and inner folds. They depend on the study's seed and the iteration alone."""

from __future__ import annotations

import numpy as np

from bench._arrays import Bools, Ints
from bench._datasets.summary import DatasetSummary
from bench._datasets.table import Table
from bench._hashing import derive_seed
from bench._home import Home
from bench._study.resampling import Resampling


def outer_split(table: Table, resampling: Resampling, seed: int, iteration: int) -> tuple[Ints, Ints]:
    """Training rows and test rows, each in the table's order."""
    rows = np.arange(len(table.target))
    if resampling.column is not None:
        is_test = table.set_aside[resampling.column] == iteration
    elif resampling.kind == "cv":
        repeat, fold = divmod(iteration, resampling.folds)
        is_test = _folds(table, resampling, rows, resampling.folds, derive_seed(seed, repeat, "cv")) == fold
    else:
        is_test = _subsample(table, resampling, derive_seed(seed, iteration, "subsample"))
    return rows[~is_test], rows[is_test]


def inner_folds(
    table: Table, resampling: Resampling, train: Ints, count: int, seed: int, iteration: int
) -> list[tuple[Ints, Ints]]:
    """Splits of the training rows. With fewer rows or groups than `count`, there are fewer."""
    folds = _folds(table, resampling, train, count, derive_seed(seed, iteration, "inner"))
    used = np.unique(folds)
    return [(train[folds != fold], train[folds == fold]) for fold in used] if len(used) > 1 else []


def _units(table: Table, resampling: Resampling, rows: Ints, seed: int) -> tuple[Ints, list[Ints]]:
    """Each row's unit (its group, or itself), and the units of each stratum in random order.

    A group belongs to the stratum of its most frequent class.
    """
    unit = np.arange(len(rows))
    if resampling.groups is not None:
        unit = np.unique(table.set_aside[resampling.groups][rows], return_inverse=True)[1]
    shuffled = np.random.default_rng(seed).permutation(unit.max() + 1)
    if not resampling.stratify:
        return unit, [shuffled]
    counts = np.zeros((len(shuffled), len(table.classes)), np.int32)
    np.add.at(counts, (unit, table.target[rows]), 1)
    stratum = counts.argmax(axis=1)[shuffled]
    return unit, [shuffled[stratum == label] for label in np.unique(stratum)]


def _folds(table: Table, resampling: Resampling, rows: Ints, count: int, seed: int) -> Ints:
    unit, strata = _units(table, resampling, rows, seed)
    order = np.concatenate(strata)
    fold = np.empty(len(order), np.int64)
    if resampling.groups is None:
        fold[order] = np.arange(len(order)) % count
        return fold[unit]
    # Each group goes to the fold that has the fewest rows of its stratum, and then the fewest rows.
    sizes, totals = np.bincount(unit), np.zeros(count, np.int64)
    for stratum in strata:
        filled = np.zeros(count, np.int64)
        for group in stratum:
            chosen = fold[group] = np.lexsort((totals, filled))[0]
            filled[chosen] += sizes[group]
            totals[chosen] += sizes[group]
    return fold[unit]


def _subsample(table: Table, resampling: Resampling, seed: int) -> Bools:
    unit, strata = _units(table, resampling, np.arange(len(table.target)), seed)
    # Spread each stratum evenly over one line, whose first stretch is then tested.
    offsets = np.random.default_rng(seed + 1).random(len(strata))
    places = [
        (np.arange(len(each)) + offset) / len(each) for each, offset in zip(strata, offsets, strict=True)
    ]
    order = np.concatenate(strata)[np.argsort(np.concatenate(places), kind="stable")]
    tested_rows = np.cumsum(np.bincount(unit)[order])[:-1]
    count = 1 + np.abs(tested_rows - resampling.test_fraction * len(unit)).argmin()
    return np.isin(unit, order[:count])


def count_splits(home: Home, resampling: Resampling, summary: DatasetSummary, *, check: bool) -> int:
    """With `check`, a data set that cannot be split raises ValueError."""
    table = None
    if resampling.set_aside and summary.content_hash and home.table(summary.content_hash).exists():
        table = Table.read(home.table(summary.content_hash))
    if check and summary.content_hash and (problem := _problem(resampling, summary, table)):
        raise ValueError(problem)
    if resampling.column is None:
        return resampling.splits
    return int(table.set_aside[resampling.column].max()) + 1 if table else 1


def _problem(resampling: Resampling, summary: DatasetSummary, table: Table | None) -> str | None:
    groups = table.set_aside[resampling.groups] if table and resampling.groups else None
    if table and resampling.column:
        folds = table.set_aside[resampling.column]
        if not folds.any():
            return f"has one value in column {resampling.column!r}, and needs at least two folds"
        if groups is not None and len(np.unique(groups * (folds.max() + 1) + folds)) > groups.max() + 1:
            return f"has a group of {resampling.groups!r} that lies in two folds of {resampling.column!r}"
        return None
    units, noun = (summary.rows, "rows") if groups is None else (int(groups.max()) + 1, "groups")
    needed = resampling.folds if resampling.kind == "cv" else 2
    return f"has {units} {noun}, and these splits need at least {needed}" if units < needed else None
