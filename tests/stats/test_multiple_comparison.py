import numpy as np
import pytest
from scipy import stats

from bench._stats import multiple_comparison
from bench._stats.selection_bias import bias_corrected_losses, expected_losses
from bench._stats.split_losses import SplitLosses
from tests.stats import in_time, promises
from tests.stats.simulation import dataset, rates


def losses(values, **options):
    return SplitLosses(np.array(values, dtype=float), 40, 160, 1 / 40, **options)


@pytest.mark.parametrize(
    ("learner", "datasets", "splits", "studies"),
    [
        ("stable", 3, 10, 3),
        ("unstable", 1, 1, 10),
        *(
            pytest.param(learner, *design, marks=pytest.mark.slow_fault)
            for learner in ("stable", "unstable")
            for design in ((1, 10, 40), (20, 10, 10), (1, 1, 100))
        ),
    ],
)
def test_the_true_best_stays_and_the_worse_go(learner, datasets, splits, studies):
    """`python -m tests.speed.analysis best` gives the same figures from many more studies."""
    for metric, found in rates(studies, datasets, learner, splits).items():
        # About two standard errors of the simulation.
        slack = 0.2 / np.sqrt(studies)
        assert min(found.best_of_12_stays, found.best_of_2_stays) >= 0.95 - slack, metric
        assert max(found.two_parted, found.pair_of_12_parted, found.winner_of_12) <= 0.05 + slack, metric
        assert splits == 1 or found.worse_go >= (0.7 if datasets == 1 else 0.9) - 2 * slack, metric


@pytest.mark.parametrize("periods", [3, 5])
@pytest.mark.parametrize("studies", [15, pytest.param(150, marks=pytest.mark.slow_fault)])
def test_over_splits_in_time_the_best_stays_and_a_large_lead_is_proven(periods, studies):
    found = in_time.rates(studies, in_time.WORLDS["all three"], periods, "stable")
    assert min(found.best_of_6_stays, found.best_of_2_stays) >= 0.94
    assert found.lead_proven >= 0.95


@pytest.mark.parametrize("design", ["error, a rival crashes", "cost of a miss", "profit of a find"])
@pytest.mark.parametrize("studies", [5, pytest.param(60, marks=pytest.mark.slow_fault)])
def test_a_promised_interval_holds_the_score_on_new_rows(design, studies):
    assert promises.coverage(studies, promises.DESIGNS[design]) >= 0.92


def test_a_rivals_failures_do_not_lower_the_promise():
    table = np.random.default_rng(0).normal([[0.02], [0.05], [0.06]], 0.01, (3, 10))
    table[2, :2] = 0.4
    with_rival, without = losses(table, imputed=table == 0.4), losses(table[:2])
    assert expected_losses([with_rival], 0)[0].mean == expected_losses([without], 0)[0].mean


@pytest.mark.parametrize("learner", ["stable", "unstable"])
@pytest.mark.parametrize("splits", [1, 10])
def test_of_twenty_equals_on_noise_no_skill_is_promised(learner, splits):
    random = np.random.default_rng(0)
    drawn = [
        dataset(random, learner, splits, np.zeros(20), ["error"], by_rows=splits == 1)["error"]
        for _ in range(40)
    ]
    promised = np.array([bias_corrected_losses([each])[0] for each in drawn])
    means = [each.means() for each in drawn]
    margins = [(each.confidence_interval()[1] - each.mean)[each.mean.argmin()] for each in means]
    assert np.mean([each.mean.min() for each in means]) < 0.43
    assert promised.mean() == pytest.approx(0.5, abs=0.02)
    assert np.mean(np.abs(promised - 0.5) <= margins) >= 0.9


@pytest.mark.parametrize("test", ["corrected_t", "wilcoxon"])
def test_an_interval_has_the_gains_that_the_test_allows(test):
    random = np.random.default_rng(3)
    tables = [random.normal([[0.2], [0.23]], 0.02, (2, 10)) for _ in range(12)]
    for limit in multiple_comparison.MultipleComparison.of(test, list(map(losses, tables))).gain_interval(
        0, 1
    ):
        near = [
            [losses(np.add(table, [[limit + nudge], [0]])) for table in tables] for nudge in (-1e-5, 1e-5)
        ]
        assert sorted(multiple_comparison.MultipleComparison.of(test, each).beats.any() for each in near) == [
            False,
            True,
        ]


def test_the_pooled_test_is_welchs_on_the_corrected_variances():
    random = np.random.default_rng(0)
    tables = [random.normal(0.2, spread, (3, splits)) for spread, splits in ((0.01, 10), (0.05, 4))]
    differences = [table[0] - table[2] for table in tables]
    variances = [difference.var(ddof=1) * (1 / len(difference) + 1.6 * 0.25) for difference in differences]
    degrees_of_freedom = sum(variances) ** 2 / (variances[0] ** 2 / 9 + variances[1] ** 2 / 3)
    expected = stats.t.cdf(
        sum(difference.mean() for difference in differences) / np.sqrt(sum(variances)), degrees_of_freedom
    )
    found = multiple_comparison.compare_with_best([losses(table) for table in tables])
    assert (found.p[0, 2], found.p[2, 0]) == pytest.approx((expected, 1 - expected))
    assert found.adjusted_p[0, 2] == pytest.approx(min(1, 3 * min(expected, 1 - expected)))


@pytest.mark.parametrize("unit", [1e-9, -1.0, 1e9])
def test_the_unit_of_a_metric_changes_no_verdict(unit):
    table = np.random.default_rng(1).normal([[0.1], [0.11], [0.3]], 0.02, (3, 10))
    scaled = table * abs(unit) + min(unit, 0)
    found = multiple_comparison.compare_with_best([SplitLosses(scaled, 40, 160, abs(unit) / 40)])
    assert found.p == pytest.approx(multiple_comparison.compare_with_best([losses(table)]).p)
    assert found.among_best.tolist() == [True, True, False]


def test_identical_losses_decide_nothing():
    found = multiple_comparison.compare_with_best([losses([[0.1, 0.2]] * 3)])
    assert (set(found.adjusted_p.ravel()), found.among_best.all()) == ({1.0}, True)


def test_an_imputed_loss_never_wins_but_can_lose():
    table = [[0.1] * 6, [0.4, 0.41] * 3]
    for failing, kept in ((0, [True, True]), (1, [True, False])):
        imputed = np.repeat((np.arange(2) == failing)[:, None], 6, axis=1)
        assert (
            multiple_comparison.compare_with_best([losses(table, imputed=imputed)]).among_best.tolist()
            == kept
        )


def test_the_spread_that_failures_cause_does_not_shield_a_method():
    table = [[0.03, 0.05, 0.07, 0.03, 0.05], [0.03, 0.03, 0.67, 0.7, 0.73]]
    assert multiple_comparison.compare_with_best([losses(table)]).among_best.all()
    found = multiple_comparison.compare_with_best([losses(table, imputed=np.array(table) > 0.5)])
    assert found.among_best.tolist() == [True, False]


@pytest.mark.parametrize(
    ("datasets", "splits", "test"),
    [(1, 1, None), (7, 1, None), (8, 1, "wilcoxon"), (10, 2, "corrected_t"), (11, 2, "wilcoxon")],
)
def test_the_widest_claim_that_the_data_support_is_made(datasets, splits, test):
    random = np.random.default_rng(2)
    tables = [losses(random.normal(np.arange(12)[:, None], 0.01, (12, splits))) for _ in range(datasets)]
    found = multiple_comparison.compare_with_best(tables)
    assert (found and found.test) == test
    assert found is None or found.among_best.tolist() == [True] + [False] * 11
