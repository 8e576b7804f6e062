"""The best split of a node by a number.

No node sorts. Its rows are counted into the variable's bins, each bin that is hit sets a bit, and the bits
are read back in order.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import subroutine
from bench._methods.kernels.gini import CANNOT_SPLIT, split_score
from bench._methods.kernels.primitives import ONE, bit, i64, lowest_bit, prefetch, u64
from bench._methods.kernels.tree_arrays import (
    BinBuffers,
)
from bench._methods.kernels.tree_sample import unpack


@subroutine
def indicator_bin(is_high: Array, classes: int, row: Any, label: Any) -> Any:
    return label + u64(classes) * (is_high[row >> u64(3)] >> (row & u64(7)) & ONE)


@subroutine
def count_indicator(is_high: Array, classes: int, sample: Array, hit: BinBuffers) -> tuple[Any, Any]:
    """As `count_into_bins`."""
    word, highest = u64(0), u64(0)
    for index in range(len(sample)):
        row, label, copies = unpack(sample[index])
        at = indicator_bin(is_high, classes, row, label)
        hit.rows[at] += copies
        word, highest = word | bit(at), max(highest, at)
    hit.bits[0] = word
    return ONE, highest


@subroutine
def count_into_bins(bin_of: Array, rank_and_label: Array, sample: Array, hit: BinBuffers) -> tuple[Any, Any]:
    """Fill `hit`. Returns its first summary, which is left out of the array, and the highest bin.

    The two loops do the same, but the first needs only one summary, which stays in a register.
    """
    bins, top, highest = len(rank_and_label), u64(0), u64(0)
    if bins <= 64 * 64:
        for index in range(len(sample)):
            row, _, copies = unpack(sample[index])
            at = u64(bin_of[row])
            hit.rows[at] += copies
            hit.bits[at >> u64(6)] |= bit(at)
            # `best_cut` would otherwise wait for memory at each bin.
            prefetch(rank_and_label.ctypes.data + u64(8) * at)
            top, highest = top | bit(at >> u64(6)), max(highest, at)
        return top, highest
    for index in range(len(sample)):
        row, _, copies = unpack(sample[index])
        at = u64(bin_of[row])
        hit.rows[at] += copies
        hit.bits[at >> u64(6)] |= bit(at)
        hit.summaries[at >> u64(12)] |= bit(at >> u64(6))
        prefetch(rank_and_label.ctypes.data + u64(8) * at)
        highest = max(highest, at)
    top, hit.summaries[0] = hit.summaries[0], 0
    return top, highest


@subroutine
def best_cut(
    rank_and_label: Array,
    hit: BinBuffers,
    summary: Any,
    highest: Any,
    counts: Array,
    moved: Array,
    smallest: int,
) -> tuple[float, Any, Any]:
    """Empty `hit` into the left side, bin by bin. Returns the best score and the bins around its cut."""
    left_squares, left_rows, right_squares, correct_counts = 0, 0, 0, 0
    for label in range(len(counts)):
        moved[label] = 0
        right_squares += counts[label] * counts[label]
        correct_counts += counts[label]
    # `around` holds two bins, one in each half.
    best, around = 0, u64(0)
    block, previous, previous_rank = u64(0), u64(0), -1
    while True:
        while not summary:
            block += ONE
            summary, hit.summaries[block] = hit.summaries[block], 0
        # Take the lowest bit. The processor could not predict a branch here, so there is none.
        word_at = (block << u64(6)) + lowest_bit(summary)
        word = hit.bits[word_at]
        at = (word_at << u64(6)) + lowest_bit(word)
        word &= word - ONE
        hit.bits[word_at] = word
        summary &= summary - u64(word == 0)

        rank, label = rank_and_label[at] >> 32, u64(rank_and_label[at] & 0xFFFFFFFF)
        score = split_score(left_squares, left_rows, right_squares, correct_counts)
        allowed = (rank != previous_rank) & (min(left_rows, correct_counts) >= smallest)
        # Positive numbers sort as their bits do, and integers are chosen without a branch.
        score_bits = np.float64(score).view(np.int64) * allowed
        around = previous << u64(32) | at if score_bits > best else around
        best = max(best, score_bits)

        rows, hit.rows[at] = i64(hit.rows[at]), 0
        if at == highest:
            return (
                i64(best).view(np.float64) if best else CANNOT_SPLIT,
                around >> u64(32),
                around & u64(2**32 - 1),
            )
        left_squares += rows * (2 * moved[label] + rows)
        right_squares -= rows * (2 * (counts[label] - moved[label]) - rows)
        moved[label] += rows
        left_rows, correct_counts = left_rows + rows, correct_counts - rows
        previous, previous_rank = at, rank


@subroutine
def threshold_between(value: Array, below: Any, above: Any, randomised: bool) -> tuple[float, Any]:
    """The number between two bins, and the first bin that goes right."""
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
