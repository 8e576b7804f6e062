"""The best Gini split of a node on a numeric variable, by a histogram over presorted bins.

No node sorts. Its rows are counted into the variable's bins, each bin with rows sets a bit, and the bits are
read back in order.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import subroutine
from bench._methods.kernels.gini import CANNOT_SPLIT, split_score
from bench._methods.kernels.primitives import ONE, bit, i64, lowest_bit, prefetch, u64
from bench._methods.kernels.tree_arrays import BinBuffers
from bench._methods.kernels.tree_sample import unpack


@subroutine
def indicator_bin(is_high: Array, classes: int, row: Any, label: Any) -> Any:
    """Return a row's bin of a two-valued variable: its class, plus `classes` if its value is high."""
    return label + u64(classes) * (is_high[row >> u64(3)] >> (row & u64(7)) & ONE)


@subroutine
def count_indicator(is_high: Array, classes: int, sample: Array, histogram: BinBuffers) -> tuple[Any, Any]:
    """Do the work of `count_into_bins` for a two-valued variable."""
    word, highest = u64(0), u64(0)
    for index in range(len(sample)):
        row, label, copies = unpack(sample[index])
        bin_index = indicator_bin(is_high, classes, row, label)
        histogram.rows[bin_index] += copies
        word |= bit(bin_index)
        highest = max(highest, bin_index)
    histogram.bits[0] = word
    return ONE, highest


@subroutine
def count_into_bins(
    bin_of: Array, rank_and_label: Array, sample: Array, histogram: BinBuffers
) -> tuple[Any, Any]:
    """Fill `histogram`. Returns its first summary, which is left out of the array, and the highest bin.

    The two loops do the same, but the first needs only one summary, which stays in a register.
    """
    summary, highest = u64(0), u64(0)
    if len(rank_and_label) <= 64 * 64:
        for index in range(len(sample)):
            row, _, copies = unpack(sample[index])
            bin_index = u64(bin_of[row])
            histogram.rows[bin_index] += copies
            histogram.bits[bin_index >> u64(6)] |= bit(bin_index)
            # `best_cut` would otherwise wait for memory at each bin.
            prefetch(rank_and_label.ctypes.data + u64(8) * bin_index)
            summary |= bit(bin_index >> u64(6))
            highest = max(highest, bin_index)
        return summary, highest
    for index in range(len(sample)):
        row, _, copies = unpack(sample[index])
        bin_index = u64(bin_of[row])
        histogram.rows[bin_index] += copies
        histogram.bits[bin_index >> u64(6)] |= bit(bin_index)
        histogram.summaries[bin_index >> u64(12)] |= bit(bin_index >> u64(6))
        prefetch(rank_and_label.ctypes.data + u64(8) * bin_index)
        highest = max(highest, bin_index)
    summary, histogram.summaries[0] = histogram.summaries[0], 0
    return summary, highest


@subroutine
def best_cut(
    rank_and_label: Array,
    histogram: BinBuffers,
    summary: Any,
    highest: Any,
    counts: Array,
    moved: Array,
    min_leaf: int,
) -> tuple[float, Any, Any]:
    """Move the histogram's rows to the left side, bin by bin, and score each cut on the way.

    Returns the best score and the bins on either side of its cut. The histogram is left empty.
    """
    left_squares, left_rows, right_squares, right_rows = 0, 0, 0, 0
    for label in range(len(counts)):
        moved[label] = 0
        right_squares += counts[label] * counts[label]
        right_rows += counts[label]
    # `best_bins` holds two bins, one in each half.
    best, best_bins = 0, u64(0)
    block = u64(0)
    previous, previous_rank = u64(0), -1
    while True:
        while not summary:
            block += ONE
            summary, histogram.summaries[block] = histogram.summaries[block], 0
        # Take the lowest bit. The processor could not predict a branch here, so there is none.
        word_index = (block << u64(6)) + lowest_bit(summary)
        word = histogram.bits[word_index]
        bin_index = (word_index << u64(6)) + lowest_bit(word)
        word &= word - ONE
        histogram.bits[word_index] = word
        summary &= summary - u64(word == 0)

        rank, label = rank_and_label[bin_index] >> 32, u64(rank_and_label[bin_index] & 0xFFFFFFFF)
        score = split_score(left_squares, left_rows, right_squares, right_rows)
        allowed = (rank != previous_rank) & (min(left_rows, right_rows) >= min_leaf)
        # Positive numbers sort as their bits do, and integers are chosen without a branch.
        score_bits = np.float64(score).view(np.int64) * allowed
        best_bins = previous << u64(32) | bin_index if score_bits > best else best_bins
        best = max(best, score_bits)

        rows = i64(histogram.rows[bin_index])
        histogram.rows[bin_index] = 0
        if bin_index == highest:
            return (
                i64(best).view(np.float64) if best else CANNOT_SPLIT,
                best_bins >> u64(32),
                best_bins & u64(2**32 - 1),
            )
        left_squares += rows * (2 * moved[label] + rows)
        right_squares -= rows * (2 * (counts[label] - moved[label]) - rows)
        moved[label] += rows
        left_rows += rows
        right_rows -= rows
        previous, previous_rank = bin_index, rank


@subroutine
def threshold_between(value: Array, below: Any, above: Any, randomised: bool) -> tuple[float, Any]:
    """Return the threshold between two bins, and the first bin that goes right."""
    low, high = value[below], value[above]
    middle = low / 2 + high / 2
    threshold = middle if middle < high else low
    if not randomised:
        # A value on the cut goes left in randomForest, and right in rpart.
        threshold = np.nextafter(threshold, -np.inf)
    first_right = below + ONE
    while first_right and value[first_right - ONE] > threshold:
        first_right -= ONE
    return threshold, first_right
