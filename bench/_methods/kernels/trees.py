"""Compiled loops that grow Gini trees and send rows down them.

n rows, p variables, K classes. Variables are sorted once for all trees. To visit a node's rows in
the order of a variable, each row sets the bit of its sorted position, and the bits are read back:
no node ever sorts. Tree t draws from a stream of its own, so a forest contains every smaller one.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba import boolean
from numba.extending import intrinsic

from bench._arrays import Array
from bench._methods.kernels.compiled import borrowing, compiled, inlined

LEAF = -1
# Beyond this many levels and two classes, trying every subset takes too long.
_MOST_LEVELS_EXHAUSTIVE = 12
_ONE = np.uint64(1)
# Unsigned indices spare numba its check for negative ones.
_u = np.uint64


class SortedRows(NamedTuple):
    values: Array  # (p, n)
    levels: Array  # (p,) 0 for numbers
    order: Array  # (p, n) the row at each sorted position
    position: Array  # (p, n) the sorted position of each row
    ascending: Array  # (p, n) the value at each sorted position
    target: Array  # (n,)
    classes: int


class Rules(NamedTuple):
    variables_per_split: int
    smallest_split: int
    smallest_leaf: int
    deepest: int
    # A forest's tree takes a bootstrap sample, draws variables, and splits even without a gain.
    randomised: bool


class Nodes(NamedTuple):
    variable: Array  # LEAF, or the variable that splits
    threshold: Array  # a number above it goes right
    right_levels: Array  # (nodes, words) a level whose bit is set goes right
    left: Array  # the right child follows the left one
    label: Array


class Buffers(NamedTuple):
    random: Array  # (1,) state of the generator
    weight: Array  # (n,) copies of each row in the sample
    rows: Array  # (n,) the sample's rows, each node's together
    bits: Array  # a bit per sorted position, all clear between uses
    span: Array  # (nodes, 3) start and end in rows, and depth
    counts: Array  # (nodes, K)
    moved: Array  # (K,) counts on one side of a candidate split
    variables: Array  # (p,)
    table: Array  # (levels, K + 1) class counts per level, and their sum
    present: Array  # (levels,)
    share: Array  # (levels,)
    side: Array  # (levels,) 1 for the right side in the best split of the last category


@intrinsic  # type: ignore[untyped-decorator]
def _lowest_bit(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(boolean, True))

    return word(word), emit


@inlined
def _draw(state: Array, bound: int) -> int:
    """A number below `bound`, by SplitMix64."""
    state[0] += _u(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> _u(30))) * _u(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> _u(27))) * _u(0x94D049BB133111EB)
    return np.int64(((z >> _u(32)) * _u(bound)) >> _u(32))  # type: ignore[return-value]


@inlined
def _best_threshold(
    data: SortedRows, work: Buffers, node: int, variable: int, total: int, smallest: int, shift: Any
) -> tuple[float, float]:
    """The best of sum(left²)/n_left + sum(right²)/n_right, which Gini's gain grows with, and its cut."""
    v, at = _u(variable), _u(node)
    blocks = _u(0)
    for index in range(work.span[at, 0], work.span[at, 1]):
        place = _u(data.position[v, work.rows[_u(index)]])
        work.bits[place >> _u(6)] |= _ONE << (place & _u(63))
        blocks |= _ONE << (place >> _u(6) >> shift)
    left_squares, right_squares, left_rows = 0, 0, 0
    for label in range(data.classes):
        work.moved[label] = 0
        right_squares += work.counts[at, label] ** 2
    best, below, above, previous = 0.0, _u(0), _u(0), _u(0)
    last_value = np.inf
    while blocks:
        word_at = _lowest_bit(blocks) << shift
        blocks &= blocks - _ONE
        block_end = word_at + (_ONE << shift)
        while word_at < block_end:
            word = work.bits[word_at]
            work.bits[word_at] = 0
            while word:
                place = (word_at << _u(6)) + _lowest_bit(word)
                word &= word - _ONE
                value = data.ascending[v, place]
                right_rows = total - left_rows
                score = (float(left_squares) * right_rows + float(right_squares) * left_rows) / (
                    left_rows * right_rows
                )
                better = (value > last_value) & (min(left_rows, right_rows) >= smallest) & (score > best)
                best = score if better else best
                below = previous if better else below
                above = place if better else above
                row = data.order[v, place]
                label, weight = data.target[row], work.weight[row]
                moved = work.moved[label]
                left_squares += weight * (2 * moved + weight)
                right_squares -= weight * (2 * (work.counts[at, label] - moved) - weight)
                work.moved[label] = moved + weight
                left_rows += weight
                previous, last_value = place, value
            word_at += _ONE
    low, high = data.ascending[v, below], data.ascending[v, above]
    middle = low / 2 + high / 2
    return best, middle if middle < high else low


@inlined
def _move_level(work: Buffers, node: int, level: int, sign: int, total: int, smallest: int) -> float:
    """Move a level to the right side or back, and score the split."""
    right_rows, left_squares, right_squares = 0, 0, 0
    for label in range(len(work.moved)):
        work.moved[label] += sign * work.table[level, label]
        right_rows += work.moved[label]
        right_squares += work.moved[label] ** 2
        left_squares += (work.counts[node, label] - work.moved[label]) ** 2
    left_rows = total - right_rows
    if min(left_rows, right_rows) < smallest:
        return 0.0
    return (float(left_squares) * right_rows + float(right_squares) * left_rows) / (left_rows * right_rows)


@inlined
def _best_subset(
    data: SortedRows, work: Buffers, node: int, variable: int, total: int, smallest: int
) -> float:
    """Like `_best_threshold`, for a category. The best split is left in `work.side`."""
    classes, levels = data.classes, data.levels[variable]
    for level in range(levels + 1):
        for label in range(classes + 1):
            work.table[level, label] = 0
    for index in range(work.span[node, 0], work.span[node, 1]):
        row = work.rows[_u(index)]
        level = np.int64(data.values[_u(variable), row])  # type: ignore[assignment]
        work.table[_u(level), data.target[row]] += work.weight[row]
        work.table[_u(level), _u(classes)] += work.weight[row]
    present, classes_here = 0, 0
    for level in range(levels):
        work.present[present] = level
        present += work.table[level, classes] > 0
    for label in range(classes):
        work.moved[label] = 0
        classes_here += work.counts[node, label] > 0
    best = 0.0
    if classes_here > 2 and present <= _MOST_LEVELS_EXHAUSTIVE:
        subset, best_subset = 0, 0
        # A Gray code: each subset differs from the last in one level.
        for step in range(1, 1 << (present - 1)):
            flipped = np.int64(_lowest_bit(_u(step)))
            subset ^= 1 << flipped  # type: ignore[assignment]
            sign = 1 if subset >> flipped & 1 else -1
            score = _move_level(work, node, work.present[flipped], sign, total, smallest)
            if score > best:
                best, best_subset = score, subset
        for index in range(present):
            work.side[work.present[index]] = best_subset >> index & 1
    else:
        # For two classes, the best subset is a cut in the levels' order by one class's share.
        for label in range(classes):
            if work.counts[node, label] == 0:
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
                work.moved[other] = 0
            cut = -1
            for index in range(present - 1):
                score = _move_level(work, node, work.present[index], 1, total, smallest)
                if score > best:
                    best, cut = score, index
            for index in range(present if cut >= 0 else 0):
                work.side[work.present[index]] = index <= cut
            if classes_here == 2:
                break
    return best


@inlined
def _store_subset(data: SortedRows, work: Buffers, nodes: Nodes, at: int, variable: int, total: int) -> None:
    """Levels that the node has not seen follow the larger side."""
    levels = data.levels[variable]
    right_rows = 0
    for level in range(levels):
        right_rows += work.table[level, data.classes] * work.side[level]
    for word in range(nodes.right_levels.shape[1]):
        nodes.right_levels[at, word] = 0
    for level in range(levels + 1):
        right = work.side[level] == 1 if work.table[level, data.classes] else 2 * right_rows > total
        nodes.right_levels[at, level >> 6] |= _u(right) << _u(level & 63)


@inlined
def _goes_right(nodes: Nodes, at: Any, value: float, levels: int) -> Any:
    if levels:
        level = _u(np.int64(value))
        return nodes.right_levels[at, level >> _u(6)] >> (level & _u(63)) & _ONE
    return _u(value > nodes.threshold[at])


@borrowing
def _grow(
    data: SortedRows, rules: Rules, work: Buffers, nodes: Nodes, root: int, seed: int, tree: int
) -> int:
    """Grow one tree into `nodes` from `root` on, breadth first, and return its size."""
    p, n = data.values.shape
    work.random[0] = _u(seed) * _u(0xD1342543DE82EF95) + _u(tree) * _u(0xDA942042E4DD58B5)
    for row in range(n):
        work.weight[row] = 0 if rules.randomised else 1
    for _ in range(n if rules.randomised else 0):
        work.weight[_u(_draw(work.random, n))] += 1
    for variable in range(p):
        work.variables[variable] = variable
    for label in range(data.classes):
        work.counts[0, label] = 0
    sampled = 0
    for row in range(n):
        work.rows[_u(sampled)] = row
        sampled += work.weight[row] > 0
        work.counts[0, data.target[row]] += work.weight[row]
    work.span[0, 0], work.span[0, 1], work.span[0, 2] = 0, sampled, 0
    shift = _u(0)
    while n > 4096 << np.int64(shift):
        shift += _ONE

    node, size = -1, 1
    while node + 1 < size:
        node += 1
        at = root + node
        total, squares, most, majority = 0, 0, -1, 0
        for label in range(data.classes):
            count = work.counts[node, label]
            total += count
            squares += count * count
            majority = label if count > most else majority
            most = max(most, count)
        nodes.variable[at], nodes.label[at] = LEAF, majority
        if most == total or total < rules.smallest_split or work.span[node, 2] >= rules.deepest:
            continue

        best = 0.0 if rules.randomised else squares / total * (1 + 1e-12)
        chosen = LEAF
        for attempt in range(rules.variables_per_split):
            pick = attempt + _draw(work.random, p - attempt) if rules.randomised else attempt
            variable = work.variables[pick]
            work.variables[pick] = work.variables[attempt]
            work.variables[attempt] = variable
            if data.levels[variable]:
                score = _best_subset(data, work, node, variable, total, rules.smallest_leaf)
                if score > best:
                    best, chosen = score, variable
                    _store_subset(data, work, nodes, at, variable, total)
            else:
                score, cut = _best_threshold(data, work, node, variable, total, rules.smallest_leaf, shift)
                if score > best:
                    best, chosen = score, variable
                    # A value on the cut goes left in randomForest, and right in rpart.
                    nodes.threshold[at] = cut if rules.randomised else np.nextafter(cut, -np.inf)
        if chosen == LEAF:
            if rules.randomised:
                # Identical rows with different labels: no class may win all such ties.
                tied = 0
                for label in range(data.classes):
                    if work.counts[node, label] == most:
                        tied += 1
                        if _draw(work.random, tied) == 0:
                            nodes.label[at] = label
            continue

        start, end = work.span[node, 0], work.span[node, 1]
        for label in range(data.classes):
            work.counts[size, label] = work.counts[size + 1, label] = 0
        middle, levels = _u(start), data.levels[chosen]
        for index in range(start, end):
            row = work.rows[_u(index)]
            right = _goes_right(nodes, _u(at), data.values[_u(chosen), row], levels)
            work.rows[_u(index)] = work.rows[middle]
            work.rows[middle] = row
            middle += _ONE - right
            work.counts[_u(size) + right, data.target[row]] += work.weight[row]
        if np.int64(middle) == start or np.int64(middle) == end:
            continue
        work.span[size, 0], work.span[size, 1] = start, middle
        work.span[size + 1, 0], work.span[size + 1, 1] = middle, end
        work.span[size, 2] = work.span[size + 1, 2] = work.span[node, 2] + 1
        nodes.variable[at], nodes.left[at] = chosen, root + size
        size += 2
    return size


@compiled
def grow_trees(
    data: SortedRows, rules: Rules, work: Buffers, nodes: Nodes, seed: int, first: int, roots: Array
) -> int:
    """Grow trees `first`, `first` + 1, ..., one per entry of `roots`. Returns the number of nodes."""
    used = np.int64(0)
    for index in range(len(roots)):
        roots[index] = used
        used += _grow(data, rules, work, nodes, used, seed, first + index)  # type: ignore[arg-type]
    return used  # type: ignore[return-value]


@borrowing
def descend(nodes: Nodes, values: Array, levels: Array, root: int, leaves: Array, active: Array) -> None:
    """Find every row's leaf. All rows take one step at a time, so the processor overlaps their work."""
    for row in range(len(leaves)):
        leaves[row], active[row] = root, row
    remaining = _u(len(leaves) if nodes.variable[root] != LEAF else 0)
    while remaining:
        kept = _u(0)
        for index in range(remaining):
            row = active[index]
            at = leaves[row]
            variable = _u(nodes.variable[at])
            at = nodes.left[at] + _goes_right(nodes, at, values[variable, row], levels[variable])
            leaves[row], active[kept] = at, row
            kept += _u(nodes.variable[at] != LEAF)
        remaining = kept


@compiled
def vote(
    nodes: Nodes, roots: Array, values: Array, levels: Array, votes: Array, truth: Array, errors: Array
) -> None:
    """Add the trees' votes. If `errors` is not empty, it gets the count of wrong rows after each tree."""
    rows, classes = votes.shape
    leaves, active = np.empty(rows, np.uint32), np.empty(rows, np.uint32)
    leader = np.zeros(rows, np.uint32)
    for row in range(rows):
        for label in range(classes):
            if votes[row, label] > votes[row, leader[row]]:
                leader[row] = label
    for tree in range(len(roots)):
        descend(nodes, values, levels, roots[tree], leaves, active)
        wrong = 0
        for row in range(rows):
            label, ahead = nodes.label[leaves[row]], leader[row]
            votes[row, label] += 1
            # The first class wins a tie, as in argmax.
            if votes[row, label] + (label < ahead) > votes[row, ahead]:
                leader[row] = label
            wrong += leader[row] != truth[row]
        if len(errors):
            errors[tree] = wrong


@compiled
def permutation_losses(
    data: SortedRows, rules: Rules, work: Buffers, nodes: Nodes, seed: int, losses: Array
) -> None:
    """Fill `losses` (trees, p) with the out-of-bag accuracy that permuting each variable costs.

    A row's prediction can change only from the first node where the borrowed value turns the other
    way, so only those detours are walked.
    """
    p, n = data.values.shape
    bag, offset = np.empty(2 * n, np.uint32), np.empty(p, np.uint32)
    turned_for = np.empty(p, np.int64)
    detour_node, detour_variable = np.empty(n * 8 + p + 1, np.uint32), np.empty(n * 8 + p + 1, np.uint32)
    detour_row, detour_value = np.empty(n * 8 + p + 1, np.uint32), np.empty(n * 8 + p + 1)
    lost = np.empty(p, np.int64)
    for tree in range(len(losses)):
        _grow(data, rules, work, nodes, np.int64(0), seed, tree)  # type: ignore[arg-type]
        size = 0
        for row in range(n):
            bag[size] = row
            size += work.weight[row] == 0
        if size < 2:
            continue
        for index in range(size - 1):
            other = index + _draw(work.random, size - index)
            bag[index], bag[other] = bag[other], bag[index]
        for index in range(size):
            bag[size + index] = bag[index]
        # In a shuffled bag, a random rotation pairs each row with a random other one.
        for variable in range(p):
            offset[variable] = 1 + _draw(work.random, size - 1)
            turned_for[variable], lost[variable] = -1, 0

        waiting = _u(0)
        for index in range(size):
            row, at, first_detour = bag[index], _u(0), waiting
            while nodes.variable[at] != LEAF:
                split = _u(nodes.variable[at])
                borrowed = data.values[split, bag[_u(index) + offset[split]]]
                own_way = _goes_right(nodes, at, data.values[split, row], data.levels[split])
                other_way = _goes_right(nodes, at, borrowed, data.levels[split])
                turns = (own_way != other_way) & (turned_for[split] != index)
                turned_for[split] = index if turns else turned_for[split]
                detour_node[waiting], detour_variable[waiting] = nodes.left[at] + other_way, split
                detour_row[waiting], detour_value[waiting] = row, borrowed
                waiting += _u(turns)
                at = nodes.left[at] + own_way
            if nodes.label[at] == data.target[row]:
                for detour in range(first_detour, waiting):
                    lost[detour_variable[detour]] += 1
            if index + 1 < size and waiting < n * 8:
                continue
            while waiting:
                kept = _u(0)
                for detour in range(waiting):
                    at, permuted = _u(detour_node[detour]), detour_variable[detour]
                    walker, borrowed = detour_row[detour], detour_value[detour]
                    arrived = nodes.variable[at] == LEAF
                    lost[permuted] -= arrived & (nodes.label[at] == data.target[walker])
                    split = _u(max(nodes.variable[at], 0))
                    own = data.values[split, walker]
                    way = _goes_right(
                        nodes,
                        at,
                        borrowed if split == permuted else own,
                        0 if arrived else data.levels[split],
                    )
                    detour_node[kept], detour_variable[kept] = nodes.left[at] + way, permuted
                    detour_row[kept], detour_value[kept] = walker, borrowed
                    kept += _u(not arrived)
                waiting = kept
        for variable in range(p):
            losses[tree, variable] = lost[variable] / size
