"""The compiled loop that grows classification trees, for CART and for random forests.

The methods are those of Breiman, Friedman, Olshen and Stone (1984) and Breiman (2001).

Tree t draws from a stream of its own, so a forest contains every smaller one. Stored results depend on the
order of the draws, and on the first of equal scores winning.
"""

# The kernel files that this one imports have the digest 0c79f12e: see `compiled`.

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
from bench._methods.kernels.tree_sample import draw, draw_majority, fill_root, record_out_of_bag, unpack

# In a node of fewer rows the score has no rounding error, so nothing can beat a split into pure halves.
_EXACT_SCORES_BELOW = 2**17


@subroutine
def _partition(
    bins: Bins, variable: int, first_right: Any, right_levels: Array, sample: Array, children: Array
) -> Any:
    """Put the left child's rows first, count both children's classes, and return the left child's size."""
    for label in range(children.shape[1]):
        children[0, label] = children[1, label] = 0
    middle = u64(0)
    bin_of, is_high = bins.of_row[variable], bins.is_high[variable]
    is_indicator, is_category = bins.is_indicator[variable], bins.levels[variable] > 0
    for index in range(len(sample)):
        entry = sample[index]
        row, label, copies = unpack(entry)
        bin_index = indicator_bin(is_high, bins.classes, row, label) if is_indicator else u64(bin_of[row])
        right = u64(
            right_levels[bin_index >> u64(6)] & bit(bin_index) != 0
            if is_category
            else bin_index >= first_right
        )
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
    histogram: BinBuffers,
    by_level: LevelBuffers,
    nodes: Nodes,
    out_of_bag: OutOfBag,
    seed: int,
    first: int,
    roots: Array,
) -> int:
    """Grow trees `first`, `first` + 1, ... breadth first, one for each entry of `roots`.

    Fills `out_of_bag` unless it is empty, and returns the number of nodes.
    """
    p = len(bins.levels)
    root = 0
    for tree in range(len(roots)):
        roots[tree] = root
        work.random[0] = u64(seed) * u64(0xD1342543DE82EF95) + u64(first + tree) * u64(0xDA942042E4DD58B5)
        fill_root(bins.target, work, rules.randomised)
        node, size = -1, 1
        while node + 1 < size:
            node += 1
            index = u64(root + node)
            counts, exhausted = work.counts[u64(node)], work.exhausted[u64(node)]
            start, end, depth = work.span[u64(node), 0], work.span[u64(node), 1], work.span[u64(node), 2]
            total, squares = 0, 0
            majority, max_count = 0, -1
            for label in range(len(counts)):
                total += counts[label]
                squares += counts[label] * counts[label]
                majority = label if counts[label] > max_count else majority
                max_count = max(max_count, counts[label])
            nodes.variable[index], nodes.label[index] = LEAF, majority
            if max_count == total or total < rules.min_split or depth >= rules.max_depth:
                continue

            # Find the best split among the variables that are tried.
            sample = work.sample[start:end]
            best = 0.0 if rules.randomised else squares / total * (1 + 1e-12)
            unbeatable = total if total < _EXACT_SCORES_BELOW else np.inf
            chosen, below, above = LEAF, u64(0), u64(0)
            for attempt in range(rules.variables_per_split):
                pick = u64(attempt + draw(work.random, p - attempt) if rules.randomised else attempt)
                variable = work.variables[pick]
                work.variables[pick] = work.variables[attempt]
                work.variables[attempt] = variable
                if best >= unbeatable or exhausted[variable >> u64(6)] & bit(variable):
                    continue
                bin_of, levels = bins.of_row[variable], bins.levels[variable]
                if levels:
                    score = best_subset(bin_of, levels, sample, by_level, counts, work.moved, rules.min_leaf)
                    if score > best:
                        best, chosen = score, i64(variable)
                        store_subset(by_level, levels, total, nodes.right_levels[index])
                else:
                    variable_bins = bins.rank_and_label[bins.first[variable] : bins.first[variable + ONE]]
                    if bins.is_indicator[variable]:
                        summary, highest = count_indicator(
                            bins.is_high[variable], bins.classes, sample, histogram
                        )
                    else:
                        summary, highest = count_into_bins(bin_of, variable_bins, sample, histogram)
                    score, low, high = best_cut(
                        variable_bins, histogram, summary, highest, counts, work.moved, rules.min_leaf
                    )
                    if score > best:
                        best, chosen, below, above = score, i64(variable), low, high
                exhausted[variable >> u64(6)] |= u64(score == CANNOT_SPLIT) << (variable & u64(63))
            if chosen == LEAF:
                if rules.randomised:
                    nodes.label[index] = draw_majority(counts, max_count, work.random)
                continue

            # Split the node's rows between two new children.
            first_right = u64(0)
            if not bins.levels[chosen]:
                values = bins.value[bins.first[chosen] :]
                nodes.threshold[index], first_right = threshold_between(
                    values, below, above, rules.randomised
                )
            middle = start + _partition(
                bins, chosen, first_right, nodes.right_levels[index], sample, work.counts[size:]
            )
            if middle in (start, end):
                continue
            nodes.variable[index], nodes.left[index] = chosen, root + size
            for side in range(2):
                child = u64(size + side)
                work.span[child, 0] = middle if side else start
                work.span[child, 1] = end if side else middle
                work.span[child, 2] = depth + 1
                for word in range(len(exhausted)):
                    work.exhausted[child, word] = exhausted[word]
            size += 2
        root += size
        if len(out_of_bag.sizes):
            record_out_of_bag(work, out_of_bag, tree)
    return root
