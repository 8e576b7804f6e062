"""The Bayesian tests, Elo and the curves against other people's implementations."""

import itertools

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression

from bench._stats import bayes, curves
from bench._stats.elo import elo
from bench._stats.split_losses import SplitLosses


@pytest.mark.parametrize("rope", [0.002, 0.01, 0.05])
def test_the_correlated_t_test_agrees_with_baycomp(rope):
    baycomp = pytest.importorskip("baycomp")
    errors = np.random.default_rng(0).normal([[0.2], [0.19]], 0.02, (2, 30))
    dataset = SplitLosses(errors, 40, 160, 1 / 40)
    chances = bayes.correlated_t(dataset.corrected_mean(dataset.gains_over(0)), rope)
    # baycomp assumes cross-validation, and six runs of five folds overlap as 30 subsamples of 80/20 do.
    assert chances[1] == pytest.approx(baycomp.two_on_single(-errors[1], -errors[0], rope, runs=6), abs=1e-9)
    assert chances[0].tolist() == [0, 1, 0]


@pytest.mark.parametrize(("datasets", "rope"), [(3, 0.01), (20, 0.01), (20, 0.0)])
def test_the_signed_rank_test_agrees_with_baycomp(datasets, rope):
    baycomp = pytest.importorskip("baycomp")
    gains = np.random.default_rng(datasets).normal(0.006, 0.02, datasets)
    expected = baycomp.two_on_multiple(gains, 0 * gains, rope, nsamples=10_000, random_state=1)
    assert bayes.signed_rank(gains[None], rope)[0] == pytest.approx(expected, abs=0.015)


def test_elo_agrees_with_a_logistic_regression_on_the_games():
    random, k = np.random.default_rng(4), 5
    datasets = [random.normal(np.arange(k)[:, None], 2, (k, splits)).round() for splits in (1, 3, 10, 30) * 3]
    games = []
    for a, b in itertools.permutations(range(k), 2):
        wins = sum(np.mean((each[a] < each[b]) + 0.5 * (each[a] == each[b])) for each in datasets)
        games.append((np.eye(k)[a] - np.eye(k)[b], wins + 0.5 / (k - 1)))
    pairs, weights = map(np.array, zip(*games, strict=True))
    model = LogisticRegression(C=1e9, fit_intercept=False, tol=1e-10)
    model.fit(np.vstack([pairs, -pairs]), [1] * len(pairs) + [0] * len(pairs), np.tile(weights, 2))
    rating, low, high = elo(datasets)
    assert rating == pytest.approx(1000 + 400 / np.log(10) * (model.coef_[0] - model.coef_.mean()), abs=0.01)
    assert ((low < rating) & (rating < high)).all()


def test_a_method_that_always_wins_has_a_finite_rating():
    rating, _, _ = elo([np.arange(40.0)[:, None]] * 50)
    assert np.isfinite(rating).all()
    assert (np.diff(rating) < 0).all()


@pytest.mark.parametrize("decimals", [1, 6])
def test_the_curves_agree_with_scikit_learn(decimals):
    random = np.random.default_rng(decimals)
    probability = random.beta(1, 3, 3000).round(decimals)
    is_positive = random.random(3000) < probability
    x, y = curves.roc(is_positive, probability, np.ones(len(probability)))
    assert np.trapezoid(y, x) == pytest.approx(metrics.roc_auc_score(is_positive, probability), abs=0.002)
    x, y = curves.precision_recall(is_positive, probability, np.ones(len(probability)))
    assert np.diff(x) @ y[1:] == pytest.approx(
        metrics.average_precision_score(is_positive, probability), abs=0.01
    )
    observed, stated = calibration_curve(is_positive, probability, n_bins=10, strategy="quantile")
    assert np.array(curves.calibration(is_positive, probability, np.ones(len(probability)))) == pytest.approx(
        np.array([stated, observed])
    )
