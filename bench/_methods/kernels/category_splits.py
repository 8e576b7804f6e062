"""The best Gini split of a node on a category: a subset of its levels.

With two classes, the best subset is a cut in the levels' order by one class's share (Breiman, Friedman,
Olshen and Stone 1984). With more classes, all subsets are tried, or for many levels that order of each class
in turn.
"""

from __future__ import annotations

from bench._arrays import Array
from bench._methods.kernels.compiled import subroutine
from bench._methods.kernels.gini import CANNOT_SPLIT, split_score
from bench._methods.kernels.primitives import i64, lowest_bit, u64
from bench._methods.kernels.tree_arrays import LevelBuffers
from bench._methods.kernels.tree_sample import unpack

# With more than two classes and more levels than this, trying every subset takes too long.
_MAX_LEVELS_EXHAUSTIVE = 12


@subroutine
def _move_level(level_counts: Array, sign: int, counts: Array, moved: Array, min_leaf: int) -> float:
    """Move a level's class counts to the right side (`sign` 1) or back (-1), and score the split."""
    left_squares, left_rows, right_squares, right_rows = 0, 0, 0, 0
    for label in range(len(counts)):
        moved[label] += sign * level_counts[label]
        left, right = counts[label] - moved[label], moved[label]
        left_squares += left * left
        left_rows += left
        right_squares += right * right
        right_rows += right
    if min(left_rows, right_rows) < min_leaf:
        return 0.0
    return split_score(left_squares, left_rows, right_squares, right_rows)


@subroutine
def best_subset(
    level_of: Array,
    levels: int,
    sample: Array,
    work: LevelBuffers,
    counts: Array,
    moved: Array,
    min_leaf: int,
) -> float:
    """Find a category's best split and return its score. The split is left in `work.side`."""
    classes = len(counts)
    for level in range(levels + 1):
        for label in range(classes + 1):
            work.table[level, label] = 0
    for index in range(len(sample)):
        row, row_label, copies = unpack(sample[index])
        work.table[level_of[row], row_label] += copies
        work.table[level_of[row], u64(classes)] += copies
    present, classes_present = 0, 0
    for level in range(levels):
        work.present[present] = level
        present += work.table[level, classes] > 0
    if present == 1:
        return CANNOT_SPLIT
    for label in range(classes):
        moved[label] = 0
        classes_present += counts[label] > 0
    best = 0.0
    if classes_present > 2 and present <= _MAX_LEVELS_EXHAUSTIVE:
        subset, best_levels = 0, 0
        # A Gray code: each subset differs from the last in one level.
        for step in range(1, 1 << (present - 1)):
            flipped = i64(lowest_bit(u64(step)))
            subset ^= 1 << flipped
            sign = 1 if subset >> flipped & 1 else -1
            score = _move_level(work.table[work.present[flipped]], sign, counts, moved, min_leaf)
            if score > best:
                best, best_levels = score, subset
        for index in range(present):
            work.side[work.present[index]] = best_levels >> index & 1
        return best
    # For two classes, the best subset is a cut in the levels' order by one class's share.
    for label in range(classes):
        if counts[label] == 0:
            continue
        # Insertion sort of the levels by this class's share.
        for index in range(present):
            level = work.present[index]
            share = work.table[level, label] / work.table[level, classes]
            slot = index
            while slot > 0 and work.share[slot - 1] > share:
                work.share[slot], work.present[slot] = work.share[slot - 1], work.present[slot - 1]
                slot -= 1
            work.share[slot], work.present[slot] = share, level
        for other in range(classes):
            moved[other] = 0
        cut = -1
        for index in range(present - 1):
            score = _move_level(work.table[work.present[index]], i64(1), counts, moved, min_leaf)
            if score > best:
                best, cut = score, index
        if cut >= 0:
            for index in range(present):
                work.side[work.present[index]] = index <= cut
        if classes_present == 2:
            break
    return best


@subroutine
def store_subset(work: LevelBuffers, levels: int, total: int, right_levels: Array) -> None:
    """Store the split as a bit for each level. Levels without rows in the node follow the larger side."""
    right_rows = 0
    for level in range(levels):
        right_rows += work.table[level, -1] * work.side[level]
    for word in range(len(right_levels)):
        right_levels[word] = 0
    for level in range(levels + 1):
        right = work.side[level] == 1 if work.table[level, -1] else 2 * right_rows > total
        right_levels[level >> 6] |= u64(right) << u64(level & 63)
