"""Stored results are reused under unchanged keys, so the same seed must grow the same trees for ever."""

import numpy as np
import pytest

from bench._methods.kernels import growing
from tests.kernels.tree_cases import SHAPES, digest, table

# Made by commit 2da7915.
RELEASED = {
    "three rows": "df1b5c26300ba721",
    "identical rows": "00e115231752e501",
    "ties": "17f3f8f9b1dafbac",
    "neighbouring floats": "846b66fd8aa09673",
    "two classes": "c64d43bf44e3a2d0",
    "many classes": "33e5d38cc76110d2",
    "wide and sparse": "06463a9a36fc98cc",
    "long": "a926349481c6e939",
}


@pytest.mark.parametrize("name", SHAPES)
def test_trees_votes_and_importances_are_those_of_the_first_release(name):
    assert digest(*table(*SHAPES[name])) == RELEASED[name]


def test_batches_change_nothing(monkeypatch):
    monkeypatch.setattr(growing, "_BATCH_NODES", 4000)
    monkeypatch.setattr(growing, "_DETOURS_AT_ONCE", 1)
    assert digest(*table(*SHAPES["two classes"])) == RELEASED["two classes"]


def purity(target, right):
    return sum(np.square(np.bincount(target[side])).sum() / side.sum() for side in (right, ~right))


@pytest.mark.parametrize("seed", range(20))
def test_the_root_takes_the_best_of_all_cuts(seed):
    features, target, classes = table(
        150, 2 + seed % 4, [("number", 4), ("number", 30), ("number", 999)], seed
    )
    nodes = growing.Tree.grow(features, target, classes, 1).nodes
    best = max(purity(target, values > cut) for values in features.values for cut in np.unique(values)[:-1])
    assert purity(target, features.values[nodes.variable[0]] > nodes.threshold[0]) == pytest.approx(best)
