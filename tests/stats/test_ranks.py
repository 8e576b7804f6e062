import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from bench._stats import ranks
from bench._stats.all_pairs import cliques, square_form
from bench._stats.ranks import studentized_range_sf
from tests.stats.equal_learners import all_pairs
from tests.support.needs import shared

tables = arrays(
    float, st.tuples(st.integers(2, 12), st.integers(2, 7)), elements=st.integers(0, 6).map(float)
)


def test_friedman_and_all_pairs_agree_with_r():
    errors = pd.read_csv(shared("reference/friedman_input.csv"))
    expected = pd.read_csv(shared("reference/friedman_expected.csv"))
    tests = all_pairs(errors.to_numpy(), 30, 120)
    first, second = np.triu_indices(errors.shape[1], 1)
    assert list(errors.columns[first] + errors.columns[second]) == list(expected.a + expected.b)
    assert tests.friedman.statistic == pytest.approx(expected.friedman_statistic[0], abs=1e-6)
    assert tests.friedman.p == pytest.approx(expected.friedman_p[0], rel=1e-5, abs=0)
    assert np.abs(tests.rank_sum_difference).tolist() == expected.rank_sum_difference.abs().tolist()
    assert tests.paper_p == pytest.approx(expected.p.to_numpy(), abs=1e-6)
    assert ((tests.paper_verdict != 0) == (expected.p <= 0.05)).all()


@settings(max_examples=40)
@given(tables, st.sampled_from([1e-20, 1e-3, 1.0, 1e12]))
def test_ranks_are_scipys_whatever_the_unit_and_the_float_noise(table, unit):
    noise = np.random.default_rng(0).integers(-3, 4, table.shape) * 2e-16
    assert (ranks.rank_rows(table * unit * (1 + noise)) == stats.rankdata(table, axis=1)).all()


@settings(max_examples=40)
@given(tables, st.randoms())
def test_the_order_of_methods_and_blocks_changes_nothing(table, random):
    rows, columns = (random.sample(range(size), size) for size in table.shape)
    ranked, shuffled = ranks.rank_rows(table), ranks.rank_rows(table[rows][:, columns])
    assert (shuffled == ranked[rows][:, columns]).all()
    assert ranks.friedman(shuffled) == ranks.friedman(ranked)


@settings(max_examples=40)
@given(tables)
def test_friedman_is_scipys_and_never_nan(table):
    ranked = ranks.rank_rows(table)
    assert 0 <= ranks.friedman(ranked).p <= 1
    assert 0 <= ranks.iman_davenport(ranked).p <= 1
    if table.shape[1] > 2 and np.ptp(table, axis=1).any():
        assert ranks.friedman(ranked).p == pytest.approx(stats.friedmanchisquare(*table.T).pvalue)


@pytest.mark.parametrize(
    "pair",
    [(np.mean([0.1, 0.2, 0.3]), np.mean([0.3, 0.2, 0.1])), (0.0, 1 - sum([0.1] * 10)), (0.3, 0.1 + 0.2)],
)
def test_a_rounding_error_is_a_tie(pair):
    assert pair[0] != pair[1]
    assert ranks.rank_rows(np.array([[*pair, 0.9]])).tolist() == [[1.5, 1.5, 3]]


def test_one_huge_score_does_not_tie_the_others():
    assert ranks.rank_rows(np.array([[0.1001, 0.1, 1e30]])).tolist() == [[2, 1, 3]]


def test_iman_davenport_is_the_analysis_of_variance_of_the_ranks():
    ranked = ranks.rank_rows(np.random.default_rng(1).integers(5, size=(9, 4)).astype(float))
    between = 9 * ((ranked.mean(axis=0) - 2.5) ** 2).sum() / 3
    residual = ((ranked - ranked.mean(axis=0)) ** 2).sum() / (3 * 8)
    assert ranks.iman_davenport(ranked).statistic == pytest.approx(between / residual)
    assert ranks.iman_davenport(ranked).p == pytest.approx(stats.f.sf(between / residual, 3, 24))


def test_full_agreement_has_its_exact_chance():
    assert ranks.iman_davenport(np.array([[1.0, 2, 3]] * 2)) == ranks.OmnibusTest(
        math.inf, pytest.approx(1 / 6)
    )


@pytest.mark.parametrize("k", [2, 8, 64, 500])
def test_the_studentized_range_is_scipys(k):
    widths = np.array([0.0, 0.5, 3.0, 5.5, 7.0])
    assert studentized_range_sf(widths, k) == pytest.approx(
        stats.studentized_range.sf(widths, k, np.inf), abs=1e-9
    )


def test_the_critical_difference_of_two_methods_is_the_normal_quantile():
    assert ranks.critical_difference(25, 2) == pytest.approx(1.959964 / 5)


@settings(max_examples=60)
@given(st.integers(2, 9).flatmap(lambda k: st.tuples(st.just(k), arrays(bool, k * (k - 1) // 2))))
def test_two_methods_share_a_bar_exactly_if_they_do_not_differ(case):
    k, pairs = case
    differs = square_form(pairs, k)
    found = cliques(differs)
    for a, b in zip(*np.triu_indices(k, 1), strict=True):
        assert any(a in bar and b in bar for bar in found) != differs[a, b]
    assert not any(set(one) <= set(other) for one in found for other in found if one is not other)


@given(st.lists(st.integers(0, 20), min_size=2, max_size=9).map(sorted), st.integers(1, 10))
def test_bars_by_a_critical_difference_skip_nobody(mean_ranks, critical):
    differs = np.abs(np.subtract.outer(mean_ranks, mean_ranks)) >= critical
    assert all(bar == list(range(bar[0], bar[-1] + 1)) for bar in cliques(differs))
