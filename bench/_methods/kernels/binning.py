"""Sort each variable once, for all the trees that grow on the same rows."""

from __future__ import annotations

import numpy as np

from bench._arrays import Array, Ints
from bench._methods.features import Features
from bench._methods.kernels.compiled import borrowing
from bench._methods.kernels.tree_arrays import Bins

# Variables are sorted about this many values at a time, which bounds the memory.
_VALUES_AT_ONCE = 2**18


def binned(features: Features, target: Ints, classes: int) -> Bins:
    p, n = features.values.shape
    most_bins = int(features.is_numeric.sum()) * n
    bins = Bins(
        of_row=np.empty((p, n), np.uint32),
        first=np.zeros(p + 1, np.int64),
        value=np.empty(most_bins),
        rank_and_label=np.empty((most_bins, 2), np.uint32),
        levels=features.levels,
        target=target.astype(np.uint32),
        classes=classes,
    )
    step = max(1, _VALUES_AT_ONCE // n)
    for start in range(0, p, step):
        values = np.ascontiguousarray(features.values[start : start + step])
        _fill(bins, start, values, np.argsort(values, axis=1), np.empty(classes, np.int64))
    return bins


@borrowing
def _fill(bins: Bins, start: int, values: Array, orders: Array, latest_bin: Array) -> None:
    """Bin the variables from `start` on, given their `values` and the `orders` that sort them."""
    for index in range(len(values)):
        variable, count = start + index, 0
        first = bins.first[variable]
        if bins.levels[variable]:
            for row in range(values.shape[1]):
                bins.of_row[variable, row] = values[index, row]
        else:
            for label in range(bins.classes):
                latest_bin[label] = -1
            # A value's rank is the number of its first bin.
            rank, previous = 0, np.nan
            for place in range(values.shape[1]):
                row = orders[index, place]
                value, label = values[index, row], bins.target[row]
                if value != previous:
                    rank, previous = count, value
                if latest_bin[label] < rank:
                    latest_bin[label] = count
                    bins.value[first + count] = value
                    bins.rank_and_label[first + count, 0] = rank
                    bins.rank_and_label[first + count, 1] = label
                    count += 1
                bins.of_row[variable, row] = latest_bin[label]
        bins.first[variable + 1] = first + count
