import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bench._study.resampling import Resampling
from bench._study.splits import inner_folds, outer_split
from tests.support.jobs import table_of

seeds = st.integers(0, 10**6)


@st.composite
def tables(draw):
    random, rows = np.random.default_rng(draw(seeds)), draw(st.integers(12, 80))
    shares = random.dirichlet(np.ones(draw(st.integers(2, 5))))
    groups = np.append(np.arange(8), random.integers(8, size=rows - 8))
    return table_of(np.zeros((rows, 1)), random.choice(len(shares), rows, p=shares), group=groups)


@given(tables(), seeds, st.booleans(), st.floats(0.1, 0.9))
def test_a_subsample_divides_the_rows_in_the_stated_shares(table, seed, stratify, fraction):
    train, test = outer_split(table, Resampling(test_fraction=fraction, stratify=stratify), seed, 3)
    assert sorted([*train, *test]) == list(range(len(table.target)))
    assert abs(len(test) - fraction * len(table.target)) <= 0.5 + 1e-9
    if stratify:
        tested = np.bincount(table.target[test], minlength=len(table.classes))
        assert np.abs(tested - fraction * np.bincount(table.target)).max() < 3


@given(tables(), seeds, st.booleans(), st.integers(2, 6))
def test_each_repeat_of_cross_validation_tests_every_row_once(table, seed, stratify, folds):
    resampling = Resampling(kind="cv", folds=folds, repeats=2, stratify=stratify)
    tests = [outer_split(table, resampling, seed, iteration)[1] for iteration in range(folds, 2 * folds)]
    assert sorted(np.concatenate(tests)) == list(range(len(table.target)))
    assert np.ptp([len(test) for test in tests]) <= 1
    if stratify:
        counts = [np.bincount(table.target[test], minlength=len(table.classes)) for test in tests]
        assert np.ptp(counts, axis=0).max() <= 1


@given(tables(), seeds, st.booleans(), st.sampled_from(["subsample", "cv"]))
def test_no_group_straddles_an_outer_or_inner_split(table, seed, stratify, kind):
    resampling, groups = Resampling(kind=kind, groups="group", stratify=stratify), table.set_aside["group"]
    outer = outer_split(table, resampling, seed, 1)
    inner = inner_folds(table, resampling, outer[0], 3, seed, 1)
    for train, test in [outer, *inner]:
        assert min(len(train), len(test)) > 0
        assert not set(groups[train]) & set(groups[test])
    assert sorted(row for _, test in inner for row in test) == list(outer[0])


def test_seed_and_iteration_each_change_the_split():
    table = table_of(np.zeros((100, 1)), np.arange(100) % 2)
    tests = {
        tuple(outer_split(table, Resampling(), seed, split)[1]) for seed in (1, 2) for split in (1, 2, 2)
    }
    assert len(tests) == 4
