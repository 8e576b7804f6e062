"""The arrays that the tree kernels pass to each other, for n rows, p variables and K classes."""

from __future__ import annotations

from typing import NamedTuple

from bench._arrays import Array

LEAF = -1


class Bins(NamedTuple):
    """Training rows, ready for any number of trees.

    A bin holds the rows that have the same class and the same value of one numeric variable. A variable's
    bins are numbered from 0 in the order of their values. A category's bins are its levels.

    An indicator is a number with at most two values. Its rows take a bit each, so that many indicators stay
    in the processor's cache. A row's bin is then its class, plus K if it has the higher value.
    """

    of_row: Array  # (p, n) each row's bin, except for indicators
    is_indicator: Array  # (p,)
    is_high: Array  # (p, n / 8) bits
    first: Array  # (p + 1,) where a variable's bins start in the next two arrays
    value: Array  # (bins,)
    rank_and_label: Array  # (bins,) in the high and low half of a word; equal values have equal rank
    levels: Array  # (p,) 0 for numbers
    target: Array  # (n,)
    classes: int


class Rules(NamedTuple):
    """The hyperparameters of growing a tree. Sizes are in rows."""

    variables_per_split: int
    min_split: int
    min_leaf: int
    max_depth: int
    # A forest's tree takes a bootstrap sample, draws variables, and splits even without a gain.
    randomised: bool


class Nodes(NamedTuple):
    """The nodes of one or more grown trees."""

    variable: Array  # LEAF, or the variable that splits
    threshold: Array  # a number above it goes right
    right_levels: Array  # (nodes, words) a level whose bit is set goes right
    left: Array  # the right child follows the left one
    label: Array


class OutOfBag(NamedTuple):
    """Each tree's out-of-bag rows, and the permutations of them that measure importance."""

    sizes: Array  # (trees,)
    rows: Array  # (trees, n) shuffled
    offsets: Array  # (trees, p) a row borrows this variable from the row that many positions on


class TreeBuffers(NamedTuple):
    """Scratch memory for growing one tree."""

    random: Array  # (1,) state of the generator
    copies: Array  # (n,) of each row in the sample
    sample: Array  # (n + 1,) row, class and copies in one word; each node's rows lie together
    variables: Array  # (p,) in the order of the last draw
    span: Array  # (nodes, 3) start and end in the sample, and depth
    counts: Array  # (nodes, K)
    exhausted: Array  # (nodes, words) a bit for each variable that is known to be unable to split the node
    moved: Array  # (K,) counts on one side of a candidate split


class BinBuffers(NamedTuple):
    """The histogram of one node's rows over the bins of one variable. All zero between uses."""

    rows: Array  # in each bin
    bits: Array  # a bit for each bin that has rows
    summaries: Array  # a bit for each word of `bits` that is not zero


class LevelBuffers(NamedTuple):
    """Scratch memory for splitting a node on a category."""

    table: Array  # (levels, K + 1) one node's class counts for each level, and their sum
    present: Array  # (levels,) those that have rows
    share: Array  # (levels,) of one class, in the order of `present`
    side: Array  # (levels,) 1 for the right side in the best split of the last category


class Detours(NamedTuple):
    """Out-of-bag rows on their way down a tree, each with one variable's value permuted."""

    node: Array
    row: Array
    variable: Array
    value: Array
    last_row: Array  # (p,) the last row that took a detour for each variable
