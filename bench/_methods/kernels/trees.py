"""Compiled loops that grow Gini trees.

No node sorts. Its rows are counted into a variable's bins, each bin that is hit sets a bit, and the bits
are read back in order. Tree t draws from a stream of its own, so a forest contains every smaller one.

A split's score is sum(left²) / n_left + sum(right²) / n_right over the class counts. Gini's gain grows
with it. Stored results depend on the order of the draws and on the first of equal scores winning.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import borrowing, subroutine
from bench._methods.kernels.instructions import lowest_bit, prefetch
from bench._methods.kernels.tree_arrays import (
    LEAF,
    BinBuffers,
    Bins,
    LevelBuffers,
    Nodes,
    OutOfBag,
    Rules,
    TreeBuffers,
)

# Beyond this many levels and two classes, trying every subset takes too long.
_MOST_LEVELS_EXHAUSTIVE = 12
# In a node of fewer rows the score has no rounding error, so nothing can beat a split into pure halves.
_EXACT_SCORES_BELOW = 2**17
# The score of a variable that can split neither the node nor any node below it.
_CANNOT_SPLIT = -1.0
# Unsigned indices spare numba its check for negative ones.
_u: Any = np.uint64
_i: Any = np.int64
_ONE = _u(1)


@subroutine
def _bit(place: Any) -> Any:
    """The bit for `place` within its word of 64."""
    return _ONE << (place & _u(63))


@subroutine
def _unpack(entry: Any) -> tuple[Any, Any, Any]:
    """The row, class and number of copies in an entry of the sample."""
    return entry >> _u(32), entry >> _u(8) & _u(0xFFFFFF), _i(entry & _u(0xFF))


@subroutine
def _draw(state: Array, bound: int) -> Any:
    """A number below `bound`, by SplitMix64."""
    state[0] += _u(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> _u(30))) * _u(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> _u(27))) * _u(0x94D049BB133111EB)
    return _i(((z >> _u(32)) * _u(bound)) >> _u(32))


@subroutine
def _score(left_squares: int, left_rows: int, right_squares: int, right_rows: int) -> float:
    return (float(left_squares) * right_rows + float(right_squares) * left_rows) / (left_rows * right_rows)


@subroutine
def _count_into_bins(bin_of: Array, rank_and_label: Array, sample: Array, hit: BinBuffers) -> tuple[Any, Any]:
    """Fill `hit`. Returns its first summary, which is left out of the array, and the highest bin.

    The three loops do the same, but keep the top word in a register where one word is enough.
    """
    bins, top, highest = len(rank_and_label), _u(0), _u(0)
    if bins <= 64:
        for index in range(len(sample)):
            row, _, copies = _unpack(sample[index])
            at = _u(bin_of[row])
            hit.rows[at] += copies
            top, highest = top | _bit(at), max(highest, at)
        hit.bits[0] = top
        return _ONE, highest
    if bins <= 64 * 64:
        for index in range(len(sample)):
            row, _, copies = _unpack(sample[index])
            at = _u(bin_of[row])
            hit.rows[at] += copies
            hit.bits[at >> _u(6)] |= _bit(at)
            top, highest = top | _bit(at >> _u(6)), max(highest, at)
        return top, highest
    for index in range(len(sample)):
        row, _, copies = _unpack(sample[index])
        at = _u(bin_of[row])
        hit.rows[at] += copies
        hit.bits[at >> _u(6)] |= _bit(at)
        hit.summaries[at >> _u(12)] |= _bit(at >> _u(6))
        # So many bins do not stay in the cache, and `_best_cut` would wait for each.
        prefetch(rank_and_label[at].ctypes.data)
        highest = max(highest, at)
    top, hit.summaries[0] = hit.summaries[0], 0
    return top, highest


@subroutine
def _best_cut(
    rank_and_label: Array,
    hit: BinBuffers,
    summary: Any,
    highest: Any,
    counts: Array,
    moved: Array,
    smallest: int,
) -> tuple[float, Any, Any]:
    """Empty `hit` into the left side, bin by bin. Returns the best score and the bins around its cut."""
    left_squares, left_rows, right_squares, right_rows = 0, 0, 0, 0
    for label in range(len(counts)):
        moved[label] = 0
        right_squares += counts[label] * counts[label]
        right_rows += counts[label]
    # `around` holds two bins, one in each half.
    best, around = 0, _u(0)
    block, previous, previous_rank = _u(0), _u(0), -1
    while True:
        while not summary:
            block += _ONE
            summary, hit.summaries[block] = hit.summaries[block], 0
        # Take the lowest bit. The processor could not predict a branch here, so there is none.
        word_at = (block << _u(6)) + lowest_bit(summary)
        word = hit.bits[word_at]
        at = (word_at << _u(6)) + lowest_bit(word)
        word &= word - _ONE
        hit.bits[word_at] = word
        summary &= summary - _u(word == 0)

        rank, label = _i(rank_and_label[at, 0]), rank_and_label[at, 1]
        score = _score(left_squares, left_rows, right_squares, right_rows)
        allowed = (rank != previous_rank) & (min(left_rows, right_rows) >= smallest)
        # Positive numbers sort as their bits do, and integers are chosen without a branch.
        score_bits = np.float64(score).view(np.int64) * allowed
        around = previous << _u(32) | at if score_bits > best else around
        best = max(best, score_bits)

        rows, hit.rows[at] = _i(hit.rows[at]), 0
        if at == highest:
            return (
                _i(best).view(np.float64) if best else _CANNOT_SPLIT,
                around >> _u(32),
                around & _u(2**32 - 1),
            )
        left_squares += rows * (2 * moved[label] + rows)
        right_squares -= rows * (2 * (counts[label] - moved[label]) - rows)
        moved[label] += rows
        left_rows, right_rows = left_rows + rows, right_rows - rows
        previous, previous_rank = at, rank


@subroutine
def _threshold(value: Array, below: Any, above: Any, randomised: bool) -> tuple[float, Any]:
    """The number between two bins, and the first bin that goes right."""
    low, high = value[below], value[above]
    middle = low / 2 + high / 2
    threshold = middle if middle < high else low
    if not randomised:
        # A value on the cut goes left in randomForest, and right in rpart.
        threshold = np.nextafter(threshold, -np.inf)
    first_right = below + _ONE
    while first_right and value[first_right - _ONE] > threshold:
        first_right -= _ONE
    return threshold, first_right


@subroutine
def _move_level(of_level: Array, sign: int, counts: Array, moved: Array, smallest: int) -> float:
    """Move a level's class counts to the right side or back, and score the split."""
    left_squares, left_rows, right_squares, right_rows = 0, 0, 0, 0
    for label in range(len(counts)):
        moved[label] += sign * of_level[label]
        left, right = counts[label] - moved[label], moved[label]
        left_squares, left_rows = left_squares + left * left, left_rows + left
        right_squares, right_rows = right_squares + right * right, right_rows + right
    if min(left_rows, right_rows) < smallest:
        return 0.0
    return _score(left_squares, left_rows, right_squares, right_rows)


@subroutine
def _best_subset(
    level_of: Array,
    levels: int,
    sample: Array,
    work: LevelBuffers,
    counts: Array,
    moved: Array,
    smallest: int,
) -> float:
    """The best score of a category. Its split is left in `work.side`."""
    classes = len(counts)
    for level in range(levels + 1):
        for label in range(classes + 1):
            work.table[level, label] = 0
    for index in range(len(sample)):
        row, own_label, copies = _unpack(sample[index])
        work.table[level_of[row], own_label] += copies
        work.table[level_of[row], _u(classes)] += copies
    present, classes_here = 0, 0
    for level in range(levels):
        work.present[present] = level
        present += work.table[level, classes] > 0
    if present == 1:
        return _CANNOT_SPLIT
    for label in range(classes):
        moved[label] = 0
        classes_here += counts[label] > 0
    best = 0.0
    if classes_here > 2 and present <= _MOST_LEVELS_EXHAUSTIVE:
        subset, best_subset = 0, 0
        # A Gray code: each subset differs from the last in one level.
        for step in range(1, 1 << (present - 1)):
            flipped = _i(lowest_bit(_u(step)))
            subset ^= 1 << flipped
            sign = 1 if subset >> flipped & 1 else -1
            score = _move_level(work.table[work.present[flipped]], sign, counts, moved, smallest)
            if score > best:
                best, best_subset = score, subset
        for index in range(present):
            work.side[work.present[index]] = best_subset >> index & 1
        return best
    # For two classes, the best subset is a cut in the levels' order by one class's share.
    for label in range(classes):
        if counts[label] == 0:
            continue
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
            score = _move_level(work.table[work.present[index]], _i(1), counts, moved, smallest)
            if score > best:
                best, cut = score, index
        if cut >= 0:
            for index in range(present):
                work.side[work.present[index]] = index <= cut
        if classes_here == 2:
            break
    return best


@subroutine
def _store_subset(work: LevelBuffers, levels: int, total: int, right_levels: Array) -> None:
    """Levels that the node has not seen follow the larger side."""
    right_rows = 0
    for level in range(levels):
        right_rows += work.table[level, -1] * work.side[level]
    for word in range(len(right_levels)):
        right_levels[word] = 0
    for level in range(levels + 1):
        right = work.side[level] == 1 if work.table[level, -1] else 2 * right_rows > total
        right_levels[level >> 6] |= _u(right) << _u(level & 63)


@subroutine
def _plant(target: Array, work: TreeBuffers, randomised: bool) -> None:
    """Put a new tree's rows in its root."""
    n = len(target)
    for row in range(n):
        work.copies[row] = 0 if randomised else 1
    if randomised:
        for _ in range(n):
            work.copies[_u(_draw(work.random, n))] += 1
    for variable in range(len(work.variables)):
        work.variables[variable] = variable
    for label in range(work.counts.shape[1]):
        work.counts[0, label] = 0
    for word in range(work.spent.shape[1]):
        work.spent[0, word] = 0
    sampled = 0
    for row in range(n):
        work.sample[_u(sampled)] = _u(row) << _u(32) | _u(target[row]) << _u(8) | _u(work.copies[row])
        sampled += work.copies[row] > 0
        work.counts[0, target[row]] += work.copies[row]
    work.span[0, 0], work.span[0, 1], work.span[0, 2] = 0, sampled, 0


@subroutine
def _partition(
    bin_of: Array, is_category: bool, first_right: Any, right_levels: Array, sample: Array, children: Array
) -> Any:
    """Put the left child's rows first, count both children's classes, and return the left child's size."""
    for label in range(children.shape[1]):
        children[0, label] = children[1, label] = 0
    middle = _u(0)
    for index in range(len(sample)):
        entry = sample[index]
        row, label, copies = _unpack(entry)
        at = _u(bin_of[row])
        right = _u(right_levels[at >> _u(6)] & _bit(at) != 0 if is_category else at >= first_right)
        sample[index] = sample[middle]
        sample[middle] = entry
        middle += _ONE - right
        children[right, label] += copies
    return _i(middle)


@subroutine
def _draw_majority(counts: Array, most: int, state: Array) -> int:
    """One of the classes with `most` rows, so that no class wins every tie between identical rows."""
    tied, winner = 0, 0
    for label in range(len(counts)):
        if counts[label] == most:
            tied += 1
            if _draw(state, tied) == 0:
                winner = label
    return winner


@subroutine
def _set_aside(work: TreeBuffers, left_out: OutOfBag, tree: int) -> None:
    """Shuffle the rows that the sample missed. A random offset then pairs each with a random other one."""
    rows, size = left_out.rows[tree], 0
    for row in range(len(work.copies)):
        rows[size] = row
        size += work.copies[row] == 0
    left_out.sizes[tree] = size
    if size < 2:
        return
    for index in range(size - 1):
        other = index + _draw(work.random, size - index)
        rows[index], rows[other] = rows[other], rows[index]
    for variable in range(len(work.variables)):
        left_out.offsets[tree, variable] = 1 + _draw(work.random, size - 1)


@borrowing
def grow_trees(
    bins: Bins,
    rules: Rules,
    work: TreeBuffers,
    hit: BinBuffers,
    by_level: LevelBuffers,
    nodes: Nodes,
    left_out: OutOfBag,
    seed: int,
    first: int,
    roots: Array,
) -> int:
    """Grow trees `first`, `first` + 1, ... breadth first, one for each entry of `roots`.

    Fills `left_out` unless it is empty, and returns the number of nodes.
    """
    p, root = len(bins.levels), 0
    for tree in range(len(roots)):
        roots[tree] = root
        work.random[0] = _u(seed) * _u(0xD1342543DE82EF95) + _u(first + tree) * _u(0xDA942042E4DD58B5)
        _plant(bins.target, work, rules.randomised)
        node, size = -1, 1
        while node + 1 < size:
            node += 1
            at, counts, spent = _u(root + node), work.counts[_u(node)], work.spent[_u(node)]
            start, end, depth = work.span[_u(node), 0], work.span[_u(node), 1], work.span[_u(node), 2]
            total, squares, most, majority = 0, 0, -1, 0
            for label in range(len(counts)):
                total += counts[label]
                squares += counts[label] * counts[label]
                majority = label if counts[label] > most else majority
                most = max(most, counts[label])
            nodes.variable[at], nodes.label[at] = LEAF, majority
            if most == total or total < rules.smallest_split or depth >= rules.deepest:
                continue

            sample = work.sample[start:end]
            best = 0.0 if rules.randomised else squares / total * (1 + 1e-12)
            unbeatable = total if total < _EXACT_SCORES_BELOW else np.inf
            chosen, below, above = LEAF, _u(0), _u(0)
            for attempt in range(rules.variables_per_split):
                pick = _u(attempt + _draw(work.random, p - attempt) if rules.randomised else attempt)
                variable = work.variables[pick]
                work.variables[pick] = work.variables[attempt]
                work.variables[attempt] = variable
                if best >= unbeatable or spent[variable >> _u(6)] & _bit(variable):
                    continue
                bin_of, levels = bins.of_row[variable], bins.levels[variable]
                if levels:
                    score = _best_subset(
                        bin_of, levels, sample, by_level, counts, work.moved, rules.smallest_leaf
                    )
                    if score > best:
                        best, chosen = score, _i(variable)
                        _store_subset(by_level, levels, total, nodes.right_levels[at])
                else:
                    own = bins.rank_and_label[bins.first[variable] : bins.first[variable + _ONE]]
                    summary, highest = _count_into_bins(bin_of, own, sample, hit)
                    score, low, high = _best_cut(
                        own, hit, summary, highest, counts, work.moved, rules.smallest_leaf
                    )
                    if score > best:
                        best, chosen, below, above = score, _i(variable), low, high
                spent[variable >> _u(6)] |= _u(score == _CANNOT_SPLIT) << (variable & _u(63))
            if chosen == LEAF:
                if rules.randomised:
                    nodes.label[at] = _draw_majority(counts, most, work.random)
                continue

            is_category, first_right = bins.levels[chosen] > 0, _u(0)
            if not is_category:
                values = bins.value[bins.first[chosen] :]
                nodes.threshold[at], first_right = _threshold(values, below, above, rules.randomised)
            middle = start + _partition(
                bins.of_row[chosen],
                is_category,
                first_right,
                nodes.right_levels[at],
                sample,
                work.counts[size:],
            )
            if middle in (start, end):
                continue
            nodes.variable[at], nodes.left[at] = chosen, root + size
            for side in range(2):
                child = _u(size + side)
                work.span[child, 0] = middle if side else start
                work.span[child, 1] = end if side else middle
                work.span[child, 2] = depth + 1
                for word in range(len(spent)):
                    work.spent[child, word] = spent[word]
            size += 2
        root += size
        if len(left_out.sizes):
            _set_aside(work, left_out, tree)
    return root
