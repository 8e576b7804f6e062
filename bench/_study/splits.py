"""Outer splits and inner folds. They depend on the study's seed and the iteration alone."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

from bench._arrays import Bools, Ints
from bench._datasets.summary import DatasetSummary
from bench._datasets.table import DUPLICATES, GROUPS, HELD_OUT, TEST, TRAINING, Table, is_nested, joined
from bench._home import Home
from bench._study.identity import period_hashes, split_seed
from bench._study.resampling import Resampling
from bench._study.time_splits import (
    Period,
    inner_time_splits,
    newest_window,
    outer_time_splits,
    tested_periods,
)
from bench._wording import moment_text

_CROSS_FITTING_FOLDS = 5
# Forward in time, the first of these blocks of rows has nothing to be encoded from.
_CROSS_FITTING_PERIODS = 8


def outer_split(table: Table, resampling: Resampling, seed: int, iteration: int) -> tuple[Ints, Ints]:
    """Return the training rows and the test rows of one outer split.

    Both are in the table's order. Under `time`, training rows go by time.
    """
    rows, stratify = np.arange(len(table.target)), resampling.stratify
    if table.official_splits is not None:
        roles = table.official_splits[iteration]
        return _without_duplicates(table, rows[roles == TRAINING], rows[roles == TEST])
    if resampling.kind == "time":
        return _without_duplicates(table, *outer_time_splits(table, resampling)[iteration])
    if resampling.test:
        is_test = table.set_aside[HELD_OUT] == 1
    elif resampling.column is not None:
        is_test = table.set_aside[resampling.column] == iteration
    elif resampling.kind == "cv":
        repeat, fold = divmod(iteration, resampling.folds)
        groups = groups_of_rows(table, resampling)
        seed = split_seed(seed, repeat, "cv")
        is_test = random_folds(table.strata, groups, resampling.folds, seed, stratify=stratify) == fold
    else:
        groups = groups_of_rows(table, resampling)
        seed = split_seed(seed, iteration, "subsample")
        is_test = random_subsample(table.strata, groups, resampling.test_fraction, seed, stratify=stratify)
    return _without_duplicates(table, rows[~is_test], rows[is_test])


def all_rows(table: Table, resampling: Resampling) -> Ints:
    """Return the training rows of a final model, in the order that a split would give them."""
    return newest_window(table, resampling) if resampling.kind == "time" else np.arange(len(table.target))


def inner_folds(
    table: Table, resampling: Resampling, train: Ints, count: int, seed: int, iteration: int
) -> list[tuple[Ints, Ints]]:
    """Split the training rows for nested cross-validation.

    With fewer rows, groups or times than `count` needs, there are fewer folds.
    """
    if resampling.kind == "time":
        splits = [
            _without_duplicates(table, *split) for split in inner_time_splits(table, resampling, train, count)
        ]
        return [(earlier, later) for earlier, later in splits if len(earlier)]
    groups = groups_of_rows(table, resampling)
    folds = random_folds(
        table.strata[train],
        None if groups is None else groups[train],
        count,
        split_seed(seed, iteration, "inner"),
        # OpenML's splits are stratified, and a study has no key to say so.
        stratify=resampling.stratify or table.official_splits is not None,
    )
    used = np.unique(folds)
    return [(train[folds != fold], train[folds == fold]) for fold in used] if len(used) > 1 else []


def cross_fitting_folds(
    table: Table, resampling: Resampling, rows: Ints, seed: int
) -> list[tuple[Ints, Ints]]:
    """Divide training rows for encodings that use the target, by the study's groups and time order.

    Returns positions among `rows`. They are not stratified, so that no label has a say in them.
    """
    if resampling.kind == "time":
        order = np.argsort(rows)
        splits = inner_folds(table, resampling, rows, _CROSS_FITTING_PERIODS, seed, 0)
        return [
            (
                order[np.searchsorted(rows, known, sorter=order)],
                order[np.searchsorted(rows, later, sorter=order)],
            )
            for known, later in splits
        ]
    groups = groups_of_rows(table, resampling)
    groups = None if groups is None else groups[rows]
    folds = random_folds(rows, groups, _CROSS_FITTING_FOLDS, seed, stratify=False)
    used = np.unique(folds)
    return [(np.flatnonzero(folds != each), np.flatnonzero(folds == each)) for each in used if len(used) > 1]


def groups_of_rows(table: Table, resampling: Resampling) -> Ints | None:
    """Return each row's group id. Rows with the same id must stay on one side of a split."""
    groupings = [
        table.set_aside[key] for key in (resampling.groups, GROUPS, DUPLICATES) if key in table.set_aside
    ]
    return reduce(joined, groupings) if groupings else None


def _without_duplicates(table: Table, train: Ints, test: Ints) -> tuple[Ints, Ints]:
    """Drop the training rows that duplicate a test row, as a split that the data dictates can part them."""
    if DUPLICATES not in table.set_aside:
        return train, test
    duplicate_ids = table.set_aside[DUPLICATES]
    return train[~np.isin(duplicate_ids[train], duplicate_ids[test])], test


@dataclass(frozen=True)
class Splits:
    """What planning must know of a data set's splits."""

    # For each split, a hash of the data that its results depend on.
    contents: list[str]
    periods: tuple[Period, ...] = ()
    # What a reader of the answer should know of them.
    notes: tuple[str, ...] = ()


def plan_splits(
    home: Home, resampling: Resampling, seed: int, summary: DatasetSummary, *, check: bool
) -> Splits:
    """Count a data set's splits, and hash the data of each.

    With `check`, a data set that cannot be split raises ValueError.
    """
    table = _table_if_needed(home, resampling, summary)
    count = summary.official_splits or resampling.splits
    if resampling.kind == "predefined" and not resampling.test and not summary.official_splits:
        count = int(table.set_aside[str(resampling.column)].max()) + 1 if table else 1
    time_splits = []
    if table is not None and resampling.kind == "time" and table.official_splits is None:
        time_splits = outer_time_splits(table, resampling)
    if time_splits and (resampling.period or resampling.test_after):
        count = len(time_splits)
    if check and summary.content_hash:
        if table is None:
            _require_enough(resampling, summary.rows, "rows")
        else:
            _require_splittable(table, resampling, count)
            _require_weight(table, resampling, seed, count)
    if table is None or resampling.period is None or not time_splits:
        return Splits([summary.content_hash or f"not fetched: {summary.name}"] * count)
    periods, untested = tested_periods(table, resampling)
    return Splits(period_hashes(table, time_splits), tuple(periods), _period_notes(periods[-1], untested))


def _table_if_needed(home: Home, resampling: Resampling, summary: DatasetSummary) -> Table | None:
    """Read the prepared table, if it exists and the splits depend on more than its number of rows."""
    is_by_data = resampling.requirements.columns or summary.official_splits or resampling.kind == "time"
    if not summary.content_hash or not (is_by_data or summary.has_groups or summary.weights):
        return None
    path = home.table(summary.content_hash)
    return Table.read(path) if path.exists() else None


def _period_notes(last_tested: Period, untested: Period | None) -> tuple[str, ...]:
    """Say what becomes of an unfinished period."""
    treatments = (
        (last_tested, f"It is tested on the {last_tested.rows:,} rows that it has so far."),
        (untested, "It has too few rows to be tested yet, so no model is trained on them."),
    )
    return tuple(
        f"The period from {moment_text(period.start)} is unfinished. {treatment}"
        for period, treatment in treatments
        if period is not None and period.is_unfinished
    )


def _require_splittable(table: Table, resampling: Resampling, count: int) -> None:
    """Raise ValueError unless the table gives `count` splits, each with training and test rows."""
    if table.official_splits is not None:
        # A column of folds whose values are train and test has become the one official split.
        is_marked = count == 1 and resampling.column in table.set_aside
        if not is_marked and (resampling.requirements.columns or resampling.kind == "time"):
            raise ValueError(
                "brings its own splits, which heed neither a column nor time. Set `splits: study`"
            )
    elif resampling.kind == "time":
        available = len(outer_time_splits(table, resampling))
        if not available and resampling.period:
            raise ValueError(f"has one period of {resampling.period}, and needs an earlier one to train on")
        if available < count:
            raise ValueError(
                f"has {available + 1} distinct times, and {count} folds need at least {count + 1}"
            )
    elif resampling.kind == "predefined":
        _require_usable_fold_column(table, resampling)
    else:
        groups = groups_of_rows(table, resampling)
        noun = "groups" if resampling.groups or GROUPS in table.set_aside else "distinct rows"
        _require_enough(resampling, len(table.target if groups is None else np.unique(groups)), noun)
        return
    for iteration in range(count):
        train, test = outer_split(table, resampling, 0, iteration)
        if not (len(train) and len(test)):
            side = "test" if len(train) else "training"
            raise ValueError(f"has no {side} rows in split {iteration + 1}{_empty_split_hint(resampling)}")


def _empty_split_hint(resampling: Resampling) -> str:
    if resampling.gap:
        return ". Lower `gap`, or the number of splits"
    return ". Widen `train_window`" if resampling.train_window else ""


def _require_weight(table: Table, resampling: Resampling, seed: int, count: int) -> None:
    if table.weights is None or table.weights.all():
        return
    for iteration in range(count):
        if not table.weights[outer_split(table, resampling, seed, iteration)[0]].any():
            raise ValueError(f"has only training rows of weight 0 in split {iteration + 1}. Remove such rows")


def _require_usable_fold_column(table: Table, resampling: Resampling) -> None:
    """Raise ValueError unless the column has at least two folds, and keeps each group within one."""
    column = str(resampling.column)
    folds = table.set_aside[HELD_OUT if resampling.test else column]
    if resampling.test and folds.all():
        raise ValueError(f"has only test rows in column {column!r}. Leave a value out of `test`")
    if not folds.any():
        raise ValueError(f"has one value in column {column!r}, and needs at least two folds")
    if resampling.groups and not is_nested(table.set_aside[resampling.groups], folds):
        raise ValueError(f"has a group of {resampling.groups!r} that lies in two folds of {column!r}")


def _require_enough(resampling: Resampling, units: int, noun: str) -> None:
    needed = resampling.folds if resampling.kind == "cv" else 2
    if units < needed:
        raise ValueError(f"has {units} {noun}, and these splits need at least {needed}")


def random_folds(target: Ints, groups: Ints | None, count: int, seed: int, *, stratify: bool) -> Ints:
    """Assign each row to a fold for k-fold cross-validation, by group and stratified where asked."""
    unit, strata = _units(target, groups, seed, stratify=stratify)
    order = np.concatenate(strata)
    fold = np.empty(len(order), np.int64)
    if groups is None:
        fold[order] = np.arange(len(order)) % count
        return fold[unit]
    # Each group goes to the fold that has the fewest rows of its stratum, and then the fewest rows.
    sizes, totals = np.bincount(unit).tolist(), [0] * count
    for stratum in strata:
        filled = [0] * count
        for group in stratum.tolist():
            chosen = fold[group] = min(zip(filled, totals, range(count), strict=True))[2]
            filled[chosen] += sizes[group]
            totals[chosen] += sizes[group]
    return fold[unit]


def random_subsample(
    target: Ints, groups: Ints | None, fraction: float, seed: int, *, stratify: bool
) -> Bools:
    """Draw a random holdout, by group and stratified where asked. Returns whether each row is a test row."""
    unit, strata = _units(target, groups, seed, stratify=stratify)
    # Interleave the strata, so that the first n units have about the class shares of the whole, for any n.
    # The test set is then the first units, as many as come nearest to the fraction.
    offsets = np.random.default_rng(seed + 1).random(len(strata))
    quantiles = [
        (np.arange(len(stratum)) + offset) / len(stratum)
        for stratum, offset in zip(strata, offsets, strict=True)
    ]
    order = np.concatenate(strata)[np.argsort(np.concatenate(quantiles), kind="stable")]
    tested_rows = np.cumsum(np.bincount(unit)[order])[:-1]
    count = 1 + np.abs(tested_rows - fraction * len(unit)).argmin()
    return np.isin(unit, order[:count])


def _units(target: Ints, groups: Ints | None, seed: int, *, stratify: bool) -> tuple[Ints, list[Ints]]:
    """Return each row's unit (its group, or itself), and the units of each stratum in random order.

    A group belongs to the stratum of its most frequent class.
    """
    unit = np.arange(len(target)) if groups is None else np.unique(groups, return_inverse=True)[1]
    shuffled = np.random.default_rng(seed).permutation(unit.max() + 1)
    if not stratify:
        return unit, [shuffled]
    counts = np.zeros((len(shuffled), target.max() + 1), np.int32)
    np.add.at(counts, (unit, target), 1)
    stratum = counts.argmax(axis=1)[shuffled]
    return unit, [shuffled[stratum == label] for label in np.unique(stratum)]
