"""Seeded tables that reach every branch of the tree kernels, and a digest of what grows on them."""

import hashlib

import numpy as np

from bench._methods.features import Features
from bench._methods.kernels.growing import Tree, grow_forest, permutation_importance

# Name: rows, classes, and for each variable its kind and number of distinct values.
SHAPES = {
    "three rows": (3, 2, [("number", 3)]),
    "identical rows": (40, 3, [("number", 1), ("category", 1)]),
    "ties": (300, 4, [("number", 2), ("number", 3), ("number", 20), ("number", 1)]),
    "neighbouring floats": (200, 2, [("neighbours", 6), ("neighbours", 40), ("extremes", 7)]),
    "two classes": (400, 2, [("category", 2), ("category", 9), ("category", 70), ("number", 10**6)]),
    "many classes": (500, 9, [("category", 5), ("category", 12), ("category", 30), ("number", 50)]),
    "wide and sparse": (600, 3, [("rare", 2)] * 140 + [("number", 200)] * 3),
    "long": (9000, 3, [("number", 10**6), ("number", 900), ("rare", 2), ("category", 4)]),
}
EXTREMES = np.array([-1.7e308, -5e-324, -0.0, 0.0, 5e-324, 1e-323, 1.7e308])


def table(rows, classes, variables, seed=0):
    # Unlike Generator, RandomState gives the same numbers in every version of numpy.
    random = np.random.RandomState(seed)
    target = random.randint(classes, size=rows).astype(np.int64)
    columns = []
    for kind, distinct in variables:
        codes = (random.randint(distinct, size=rows) + target * distinct // classes) // 2
        if kind == "rare":
            codes = random.randint(60, size=rows) <= target
        elif kind == "neighbours":
            codes = 1 + codes * 2.0**-52
        elif kind == "extremes":
            codes = EXTREMES[random.randint(distinct, size=rows)]
        columns.append(codes)
    levels = [distinct if kind == "category" else 0 for kind, distinct in variables]
    return Features(np.array(columns, np.float64), np.array(levels)), target, classes


def _splits(nodes, levels):
    """Without the entries that a node of its kind leaves unset."""
    inner = nodes.variable >= 0
    by_level = inner & (levels[nodes.variable] > 0)
    cuts = nodes.threshold[inner & ~by_level] + 0.0
    return [nodes.variable, nodes.label, cuts, nodes.right_levels[by_level]]


def digest(features, target, classes, seed=7):
    votes, parts = np.zeros((features.rows, classes), np.int64), []
    for tree in range(3):
        [grown] = grow_forest(features, target, classes, seed, range(tree, tree + 1))
        parts += _splits(grown.nodes, features.levels)
    errors = [
        each.vote(features, votes, target) for each in grow_forest(features, target, classes, seed, range(12))
    ]
    importance = permutation_importance(features, target, classes, seed, 12)
    parts += [votes, np.concatenate(errors), importance.astype(np.float32)]
    for smallest_split in (1, 20):
        tree = Tree.grow(features, target, classes, smallest_split)
        parts += [*_splits(tree.nodes, features.levels), tree.counts, tree.pruned(0.01).leaf_counts(features)]
    return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:16]
