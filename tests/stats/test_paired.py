import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bench._stats import paired
from bench._stats.ranks import pair_differences
from tests.stats.equal_learners import all_pairs, false_verdict_rates, split_errors


@pytest.mark.parametrize("n", [2, 5, 9, 13, 14, 36, 50, 51, 120])
@pytest.mark.parametrize("levels", [4, 30, 10**6])
def test_wilcoxon_agrees_with_scipys_defaults(n, levels):
    # scipy is slow with ties at n = 13.
    methods = 2 if n == 13 else 3
    scores = np.random.default_rng([n, levels]).integers(levels, size=(n, methods)).astype(float)
    differences, noise = pair_differences(scores)
    expected = [stats.wilcoxon(row).pvalue if row.any() else 1.0 for row in differences]
    assert paired.wilcoxon_p(differences, noise) == pytest.approx(expected, rel=1e-9)
    if n != 13:
        expected = [
            stats.wilcoxon(row, alternative="less").pvalue if row.any() else 1.0 for row in differences
        ]
        assert paired.SignedRanks(differences, noise).below_p() == pytest.approx(expected, rel=1e-9)


def test_a_rounding_error_does_not_split_tied_differences():
    counts = np.random.default_rng(3).integers(30, size=(20, 4)).astype(float)
    exact, noisy = (paired.wilcoxon_p(*pair_differences(scores)) for scores in (counts, counts / 30))
    assert noisy.tolist() == exact.tolist()


@given(st.lists(st.floats(0, 1), max_size=8), st.floats(0.001, 0.999))
def test_holm_rejects_what_the_step_down_procedure_does(p, level):
    rejected = 0
    while rejected < len(p) and sorted(p)[rejected] * (len(p) - rejected) <= level:
        rejected += 1
    assert sorted(np.array(p)[paired.holm(np.array(p)) <= level]) == sorted(p)[:rejected]


def corrected_p(differences):
    return all_pairs(np.vstack([differences, 0 * differences]).T, 30, 120).corrected_p


def test_the_corrected_test_is_the_paired_t_test_with_a_wider_variance():
    differences = np.random.default_rng(2).normal(0.02, 0.03, (1, 30))
    t = stats.ttest_1samp(differences[0], 0).statistic * np.sqrt((1 / 30) / (1 / 30 + 0.25))
    assert corrected_p(differences) == pytest.approx([2 * stats.t.sf(abs(t), 29)])


def test_identical_scores_give_p_of_one():
    tests = all_pairs(np.tile([[0.1], [0.3], [0.2]], (1, 4)), 30, 120)
    assert (tests.friedman.p, set(tests.paper_p), set(tests.corrected_holm_p)) == (1, {1}, {1})


def test_a_constant_difference_is_decided_by_its_size_and_the_number_of_splits():
    def p(rows, splits):
        return corrected_p(np.full((1, splits), rows / 30))[0]

    assert p(1, 2) > 0.05 > p(20, 2) > p(1, 30) > 0


def test_the_floor_is_reached_by_a_method_that_wins_every_block():
    scores = np.arange(10) * np.random.default_rng(0).uniform(1, 2, (10, 1))
    smallest = paired.holm(paired.wilcoxon_p(*pair_differences(scores))).min()
    assert smallest == paired.wilcoxon_floor(10, 10) == 45 * 2 / 1024
    assert [paired.blocks_needed(k) for k in (2, 10, 64)] == [6, 11, 17]


def test_only_the_corrected_test_holds_its_level_with_equally_good_learners():
    rates = false_verdict_rates(300)
    assert rates["paper"] > 0.85
    assert 0.01 < rates["corrected"] < 0.075


def test_the_corrected_test_finds_a_better_learner():
    tests = all_pairs(split_errors(np.random.default_rng(1), 1000, 30, advantage=1.0), 200, 800)
    assert tests.holm_verdict[:7].tolist() == [1] * 7
