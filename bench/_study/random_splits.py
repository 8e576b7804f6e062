"""Random folds and subsamples, which can keep class shares and groups."""

from __future__ import annotations

import numpy as np

from bench._arrays import Bools, Ints


def random_folds(target: Ints, groups: Ints | None, count: int, seed: int, *, stratify: bool) -> Ints:
    """Each row's fold."""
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
    """Whether each row is a test row."""
    unit, strata = _units(target, groups, seed, stratify=stratify)
    # Interleave the strata, so that the first n units have about the class shares of the whole, for any n.
    # The test set is then the first units, as many as come nearest to the fraction.
    offsets = np.random.default_rng(seed + 1).random(len(strata))
    places = [
        (np.arange(len(each)) + offset) / len(each) for each, offset in zip(strata, offsets, strict=True)
    ]
    order = np.concatenate(strata)[np.argsort(np.concatenate(places), kind="stable")]
    tested_rows = np.cumsum(np.bincount(unit)[order])[:-1]
    count = 1 + np.abs(tested_rows - fraction * len(unit)).argmin()
    return np.isin(unit, order[:count])


def _units(target: Ints, groups: Ints | None, seed: int, *, stratify: bool) -> tuple[Ints, list[Ints]]:
    """Each row's unit (its group, or itself), and the units of each stratum in random order.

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
