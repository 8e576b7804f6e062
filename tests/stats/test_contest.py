import numpy as np
import pytest
from scipy import stats

from bench._stats import contest
from bench._stats.estimates import SplitLosses
from tests.stats.simulation import rates


def losses(values, **options):
    return SplitLosses(np.array(values, dtype=float), 40, 160, 1 / 40, **options)


@pytest.mark.parametrize(
    ("learner", "datasets", "studies"),
    [
        ("stable", 1, 60),
        ("stable", 3, 30),
        ("stable", 20, 6),
        ("unstable", 1, 60),
        # Its risk lies right at the stated limit, so it takes many studies to check.
        pytest.param("unstable", 3, 300, marks=pytest.mark.slow_fault),
        ("unstable", 20, 6),
    ],
)
def test_the_true_best_stays_and_the_worse_go(learner, datasets, studies):
    """`python -m tests.speed.analysis best` gives the same figures from many more studies."""
    for metric, (ruled_out, best_kept, equal_kept) in rates(studies, datasets, learner).items():
        # A nearest neighbour's splits are more alike than the corrected t-test assumes. The page says so.
        risk = 0.1 if learner == "unstable" and datasets < 20 else 0.05
        # About two standard errors of the simulation.
        slack = 0.2 / np.sqrt(studies)
        assert min(best_kept, equal_kept) >= 1 - risk - slack, metric
        if datasets > 1:
            assert ruled_out >= 0.9, metric


def test_the_pooled_test_is_welchs_on_the_corrected_variances():
    random = np.random.default_rng(0)
    tables = [random.normal(0.2, spread, (3, splits)) for spread, splits in ((0.01, 10), (0.05, 4))]
    gaps = [table[0] - table[2] for table in tables]
    variances = [gap.var(ddof=1) * (1 / len(gap) + 0.25) for gap in gaps]
    freedom = sum(variances) ** 2 / (variances[0] ** 2 / 9 + variances[1] ** 2 / 3)
    expected = stats.t.cdf(sum(gap.mean() for gap in gaps) / np.sqrt(sum(variances)), freedom)
    found = contest.on_these_datasets([losses(table) for table in tables])
    assert (found.p[0, 2], found.p[2, 0]) == pytest.approx((expected, 1 - expected))
    assert found.adjusted_p[0, 2] == pytest.approx(min(1, 2 * min(expected, 1 - expected)))


@pytest.mark.parametrize("unit", [1e-9, -1.0, 1e9])
def test_the_unit_of_a_metric_changes_no_verdict(unit):
    table = np.random.default_rng(1).normal([[0.1], [0.11], [0.3]], 0.02, (3, 10))
    scaled = table * abs(unit) + min(unit, 0)
    found = contest.on_these_datasets([SplitLosses(scaled, 40, 160, abs(unit) / 40)])
    assert found.p == pytest.approx(contest.on_these_datasets([losses(table)]).p)
    assert found.among_best.tolist() == [True, True, False]


def test_identical_losses_decide_nothing():
    found = contest.on_these_datasets([losses([[0.1, 0.2]] * 3)])
    assert (set(found.adjusted_p.ravel()), found.among_best.all()) == ({1.0}, True)


def test_a_stand_in_never_wins_but_can_lose():
    table = [[0.1] * 6, [0.4, 0.41] * 3]
    for failing, kept in ((0, [True, True]), (1, [True, False])):
        stand_ins = np.repeat((np.arange(2) == failing)[:, None], 6, axis=1)
        assert contest.on_these_datasets([losses(table, stand_ins=stand_ins)]).among_best.tolist() == kept


def test_the_spread_that_failures_cause_does_not_shield_a_method():
    table = [[0.03, 0.05, 0.07, 0.03, 0.05], [0.03, 0.03, 0.67, 0.7, 0.73]]
    assert contest.on_these_datasets([losses(table)]).among_best.all()
    found = contest.on_these_datasets([losses(table, stand_ins=np.array(table) > 0.5)])
    assert found.among_best.tolist() == [True, False]


@pytest.mark.parametrize(
    ("datasets", "splits", "test"),
    [(1, 1, None), (7, 1, None), (8, 1, "wilcoxon"), (10, 2, "corrected_t"), (11, 2, "wilcoxon")],
)
def test_the_widest_claim_that_the_data_support_is_made(datasets, splits, test):
    random = np.random.default_rng(2)
    tables = [losses(random.normal(np.arange(12)[:, None], 0.01, (12, splits))) for _ in range(datasets)]
    name, found = contest.judge(tables)
    assert name == test
    assert found is None or found.among_best.tolist() == [True] + [False] * 11
