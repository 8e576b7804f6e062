"""The compiled loop that grows Gini trees.

Tree t draws from a stream of its own, so a forest contains every smaller one. Stored results depend on the
order of the draws, and on the first of equal scores winning.
"""

# The kernel files that this one imports have the digest 556bdd8b: see `compiled`.

from __future__ import annotations

from typing import Any

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.category_splits import best_subset, store_subset
from bench._methods.kernels.compiled import borrowing, subroutine
from bench._methods.kernels.gini import CANNOT_SPLIT
from bench._methods.kernels.number_splits import (
    best_cut,
    count_indicator,
    count_into_bins,
    indicator_bin,
    threshold_between,
)
from bench._methods.kernels.primitives import ONE, bit, i64, u64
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
from bench._methods.kernels.tree_sample import draw, draw_majority, plant, set_aside, unpack

# In a node of fewer rows the score has no rounding error, so nothing can beat a split into pure halves.
_EXACT_SCORES_BELOW = 2**17


@subroutine
def _partition(
    bins: Bins, variable: int, first_right: Any, right_levels: Array, sample: Array, children: Array
) -> Any:
    """Put the left child's rows first, count both children's classes, and return the left child's size."""
    for label in range(children.shape[1]):
        children[0, label] = children[1, label] = 0
    bin_of, is_high, middle = bins.of_row[variable], bins.is_high[variable], u64(0)
    is_indicator, is_category = bins.is_indicator[variable], bins.levels[variable] > 0
    for index in range(len(sample)):
        entry = sample[index]
        row, label, copies = unpack(entry)
        at = indicator_bin(is_high, bins.classes, row, label) if is_indicator else u64(bin_of[row])
        right = u64(right_levels[at >> u64(6)] & bit(at) != 0 if is_category else at >= first_right)
        sample[index] = sample[middle]
        sample[middle] = entry
        middle += ONE - right
        children[right, label] += copies
    return i64(middle)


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
        work.random[0] = u64(seed) * u64(0xD1342543DE82EF95) + u64(first + tree) * u64(0xDA942042E4DD58B5)
        plant(bins.target, work, rules.randomised)
        node, size = -1, 1
        while node + 1 < size:
            node += 1
            at, counts, spent = u64(root + node), work.counts[u64(node)], work.spent[u64(node)]
            start, end, depth = work.span[u64(node), 0], work.span[u64(node), 1], work.span[u64(node), 2]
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
            chosen, below, above = LEAF, u64(0), u64(0)
            for attempt in range(rules.variables_per_split):
                pick = u64(attempt + draw(work.random, p - attempt) if rules.randomised else attempt)
                variable = work.variables[pick]
                work.variables[pick] = work.variables[attempt]
                work.variables[attempt] = variable
                if best >= unbeatable or spent[variable >> u64(6)] & bit(variable):
                    continue
                bin_of, levels = bins.of_row[variable], bins.levels[variable]
                if levels:
                    score = best_subset(
                        bin_of, levels, sample, by_level, counts, work.moved, rules.smallest_leaf
                    )
                    if score > best:
                        best, chosen = score, i64(variable)
                        store_subset(by_level, levels, total, nodes.right_levels[at])
                else:
                    own = bins.rank_and_label[bins.first[variable] : bins.first[variable + ONE]]
                    if bins.is_indicator[variable]:
                        summary, highest = count_indicator(bins.is_high[variable], bins.classes, sample, hit)
                    else:
                        summary, highest = count_into_bins(bin_of, own, sample, hit)
                    score, low, high = best_cut(
                        own, hit, summary, highest, counts, work.moved, rules.smallest_leaf
                    )
                    if score > best:
                        best, chosen, below, above = score, i64(variable), low, high
                spent[variable >> u64(6)] |= u64(score == CANNOT_SPLIT) << (variable & u64(63))
            if chosen == LEAF:
                if rules.randomised:
                    nodes.label[at] = draw_majority(counts, most, work.random)
                continue

            first_right = u64(0)
            if not bins.levels[chosen]:
                values = bins.value[bins.first[chosen] :]
                nodes.threshold[at], first_right = threshold_between(values, below, above, rules.randomised)
            middle = start + _partition(
                bins, chosen, first_right, nodes.right_levels[at], sample, work.counts[size:]
            )
            if middle in (start, end):
                continue
            nodes.variable[at], nodes.left[at] = chosen, root + size
            for side in range(2):
                child = u64(size + side)
                work.span[child, 0] = middle if side else start
                work.span[child, 1] = end if side else middle
                work.span[child, 2] = depth + 1
                for word in range(len(spent)):
                    work.spent[child, word] = spent[word]
            size += 2
        root += size
        if len(left_out.sizes):
            set_aside(work, left_out, tree)
    return root
