from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn import metrics

from bench._methods import registry
from bench._methods.metrics.scorer import scorer_names
from bench._study.metric import ResolvedMetric
from bench._task.base import Predictions
from bench._task.classification import Classification
from bench._task.regression import Regression
from tests.support.scores import OF_NUMBERS


def random_predictions(seed, classes):
    random = np.random.default_rng(seed)
    y_true = np.append(np.arange(classes), random.integers(classes, size=20))
    # Few distinct values, so that there are ties.
    weights = random.integers(1, 4, (len(y_true), classes))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    y_pred = probabilities.argmax(axis=1) if seed % 5 else np.zeros_like(y_true)
    return Predictions(
        Classification(tuple("abcde"[:classes]), seed % classes), y_true, y_pred, probabilities
    )


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(2, 5), st.booleans())
def test_every_metric_equals_that_of_scikit_learn(seed, classes, is_weighted):
    given = random_predictions(seed, classes)
    weights = np.random.default_rng(seed).uniform(0.1, 3, len(given.y_true)) if is_weighted else None
    given = replace(given, weights=weights)
    y_true, y_pred, probabilities = given.y_true, given.y_pred, given.probabilities
    positive = given.task.positive
    of_positive = partial(metrics.precision_recall_fscore_support, labels=[positive], zero_division=0)
    precision, recall, f1, _ = np.ravel(of_positive(y_true, y_pred, sample_weight=weights))
    assert {
        each.name: each.score(given) for each in registry.builtin_metrics("classification")
    } == pytest.approx(
        {
            "error": metrics.zero_one_loss(y_true, y_pred, sample_weight=weights),
            "accuracy": metrics.accuracy_score(y_true, y_pred, sample_weight=weights),
            "balanced_accuracy": metrics.balanced_accuracy_score(y_true, y_pred, sample_weight=weights),
            "f1": metrics.f1_score(y_true, y_pred, average="macro", sample_weight=weights),
            "mcc": metrics.matthews_corrcoef(y_true, y_pred, sample_weight=weights),
            "auc": metrics.roc_auc_score(
                np.eye(classes)[y_true], probabilities, average="macro", sample_weight=weights
            ),
            "pr_auc": metrics.average_precision_score(
                y_true == positive, probabilities[:, positive], sample_weight=weights
            ),
            "cross_entropy": metrics.log_loss(y_true, probabilities, sample_weight=weights),
            "brier": metrics.brier_score_loss(y_true, probabilities, sample_weight=weights),
            "precision": precision,
            "recall": recall,
            "f1_positive": f1,
        }
    )
    for each in registry.builtin_metrics("classification"):
        assert each.bounds[0] <= each.score(given) <= each.bounds[1]
    unnamed = Predictions(Classification(given.task.labels), y_true, y_pred, probabilities)
    expected = metrics.average_precision_score(np.eye(classes)[y_true], probabilities)
    assert registry.metric("pr_auc").score(unnamed) == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 3])
def test_scikit_learns_scorer_names_work(classes):
    given = random_predictions(1, classes)
    scores = {
        name: registry.metric(name).score(given)
        for name in scorer_names()
        if registry.metric(name).task == "classification"
    }
    assert None not in scores.values()
    y_true, y_pred = given.y_true, given.y_pred
    assert scores["f1_weighted"] == metrics.f1_score(y_true, y_pred, average="weighted")
    assert scores["jaccard"] == metrics.jaccard_score(y_true == 1, y_pred == 1)
    assert scores["d2_log_loss_score"] == pytest.approx(
        metrics.d2_log_loss_score(y_true, given.probabilities)
    )
    assert [registry.metric(name).name for name in ("roc_auc", "neg_log_loss")] == ["auc", "cross_entropy"]
    with pytest.raises(ValueError, match="unknown metric 'rand_score'"):
        registry.metric("rand_score")


def test_what_the_rows_leave_undefined_is_none():
    no_positive = Predictions(
        Classification(("a", "b"), 1), np.zeros(3, int), np.array([0, 1, 0]), np.full((3, 2), 0.5)
    )
    undefined = {
        each.name for each in registry.builtin_metrics("classification") if each.score(no_positive) is None
    }
    assert undefined == {"auc", "pr_auc", "precision", "recall", "f1_positive"}


def test_a_certain_mistake_is_clipped():
    certain = Predictions(Classification(("a", "b")), np.array([0]), np.array([1]), np.array([[0.0, 1.0]]))
    assert registry.metric("log_loss").score(certain) == pytest.approx(-np.log(1e-15))


def test_a_cost_goes_from_the_true_to_the_predicted_class_and_an_unlisted_mistake_costs_one():
    cost = ResolvedMetric.model_validate({"cost": {True: {False: 10}}}).method()
    classes = Classification(("False", "True"))
    assert cost.score(Predictions(classes, np.array([1, 1, 0, 0]), np.array([0, 1, 1, 0]))) == 11 / 4
    # With one positive in five it is cheapest always to say yes, and with one in twenty never.
    assert (
        cost.score(cost.baseline_predictions(classes, np.array([80, 20]), np.repeat([0, 1], [8, 2]))) == 0.8
    )
    assert (
        cost.score(cost.baseline_predictions(classes, np.array([95, 5]), np.repeat([0, 1], [19, 1]))) == 0.5
    )


@pytest.mark.parametrize("labels", [("no", "yes"), ("0", "1"), ("2", "7")])
def test_a_function_gets_the_datas_labels_and_the_positive_one(labels):
    spec = {"use": "sklearn.metrics.fbeta_score", "params": {"beta": 2}, "higher_is_better": True}
    y_true, y_pred = np.array([0, 0, 0, 1, 1]), np.array([0, 1, 1, 1, 1])
    score = (
        ResolvedMetric.model_validate(spec)
        .method()
        .score(Predictions(Classification(labels, 0), y_true, y_pred))
    )
    assert score == pytest.approx(metrics.fbeta_score(y_true, y_pred, beta=2, pos_label=0))


@pytest.mark.parametrize(
    ("labels", "values"),
    [(("10", "2", "9"), [10, 2, 9]), (("0.0", "1.0"), [0.0, 1.0]), (("-1", "-2"), [-1, -2])],
)
def test_a_function_gets_columns_in_the_order_of_the_labels_that_it_gets(labels, values):
    spec = {"use": "sklearn.metrics.log_loss", "needs": "probabilities", "higher_is_better": False}
    given = replace(random_predictions(3, len(labels)), task=Classification(labels))
    assert ResolvedMetric.model_validate(spec).method().score(given) == pytest.approx(
        registry.metric("log_loss").score(given)
    )
    assert repr(given.task.original_values(np.arange(len(labels))).tolist()) == repr(values)


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.booleans())
def test_every_metric_of_numbers_equals_that_of_scikit_learn_or_scipy(seed, is_weighted):
    random = np.random.default_rng(seed)
    y_true, y_pred = random.integers(1, 12, (2, 30)) / 2
    counts = random.integers(1, 4, 30) if is_weighted else np.ones(30, int)
    weights = counts / 7 if is_weighted else None
    given = Predictions(Regression(), y_true, y_pred, weights=weights)
    expected = {
        name: function(y_true, y_pred, sample_weight=weights) for name, function in OF_NUMBERS.items()
    }
    expected["spearman"] = spearmanr(y_true.repeat(counts), y_pred.repeat(counts)).statistic
    scores = {each.name: each.score(given) for each in registry.builtin_metrics("regression")}
    assert scores == pytest.approx(expected)
    assert registry.metric("neg_mean_squared_error").score(given) == pytest.approx(-(expected["rmse"] ** 2))
    others = [each for each in map(registry.metric, scorer_names()) if each.task == "regression"]
    assert None not in [each.score(given) for each in others]


@pytest.mark.parametrize("name", ["rmse", "mae", "mape", "rmsle", "poisson_deviance"])
def test_no_constant_beats_the_baseline_on_the_training_rows(name):
    random, metric, task = np.random.default_rng(0), registry.metric(name), Regression()
    target, weights = random.lognormal(size=200), random.uniform(0, 2, 200)
    baseline = metric.baseline_predictions(task, task.summary(target, weights), target, weights)
    others = [metric.score(baseline.with_y_pred(baseline.y_pred * factor)) for factor in (0.5, 0.9, 1.1, 2)]
    assert metric.score(baseline) < min(others)
