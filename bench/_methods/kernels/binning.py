"""Presorting for CART: each variable is sorted into bins once, for all trees that grow on the same rows.

`tree_arrays.Bins` describes the result.
"""

# The kernel files that this one imports have the digest 23fa3f7b: see `compiled`.

from __future__ import annotations

import numpy as np

from bench._arrays import Array, Ints
from bench._methods.features import Features
from bench._methods.kernels.compiled import borrowing, subroutine
from bench._methods.kernels.tree_arrays import Bins

# Variables are sorted about this many values at a time, which bounds the memory.
_VALUES_AT_ONCE = 2**18
# The grower takes an indicator's bins, two for each class, as the bits of one word.
_MAX_CLASSES_FOR_INDICATORS = 32


def binned(features: Features, target: Ints, classes: int) -> Bins:
    """Sort the training rows of each variable into bins."""
    p, n = features.values.shape
    max_bins = int(features.is_numeric.sum()) * max(n, 2 * classes)
    bins = Bins(
        of_row=np.empty((p, n), np.uint32),
        is_indicator=features.is_numeric & (classes <= _MAX_CLASSES_FOR_INDICATORS),
        is_high=np.empty((p, (n + 7) // 8), np.uint8),
        first=np.zeros(p + 1, np.int64),
        value=np.empty(max_bins),
        rank_and_label=np.empty(max_bins, np.int64),
        levels=features.levels,
        target=target.astype(np.uint32),
        classes=classes,
    )
    step = max(1, _VALUES_AT_ONCE // n)
    for start in range(0, p, step):
        block = slice(start, start + step)
        values = np.ascontiguousarray(features.values[block])
        low, high = values.min(axis=1), values.max(axis=1)
        is_high = values == high[:, None]
        bins.is_indicator[block] &= (is_high | (values == low[:, None])).all(axis=1)
        bins.is_high[block] = np.packbits(is_high, axis=1, bitorder="little")
        orders = np.argsort(values[features.is_numeric[block] & ~bins.is_indicator[block]], axis=1)
        _fill(bins, start, values, low, high, orders, np.empty(classes, np.int64))
    return bins


@subroutine
def _set_bin(bins: Bins, index: int, value: float, rank: int, label: int) -> None:
    bins.value[index] = value
    bins.rank_and_label[index] = rank << 32 | label


@borrowing
def _fill(
    bins: Bins, start: int, values: Array, low: Array, high: Array, orders: Array, latest_bin: Array
) -> None:
    """Bin the variables from `start` on. `orders` sort those that are neither categories nor indicators."""
    next_order = 0
    for index in range(len(values)):
        variable = start + index
        count = 0
        first = bins.first[variable]
        if bins.levels[variable]:
            for row in range(values.shape[1]):
                bins.of_row[variable, row] = values[index, row]
        elif bins.is_indicator[variable]:
            count = 2 * bins.classes
            for bin_index in range(count):
                rank = bin_index // bins.classes
                value = high[index] if rank else low[index]
                _set_bin(bins, first + bin_index, value, rank, bin_index % bins.classes)
        else:
            for label in range(bins.classes):
                latest_bin[label] = -1
            # A value's rank is the number of its first bin.
            rank, previous = 0, np.nan
            for position in range(values.shape[1]):
                row = orders[next_order, position]
                value, label = values[index, row], int(bins.target[row])
                if value != previous:
                    rank, previous = count, value
                if latest_bin[label] < rank:
                    latest_bin[label] = count
                    _set_bin(bins, first + count, value, rank, label)
                    count += 1
                bins.of_row[variable, row] = latest_bin[label]
            next_order += 1
        bins.first[variable + 1] = first + count
