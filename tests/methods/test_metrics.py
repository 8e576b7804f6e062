from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from bench._methods import registry
from bench._methods.metrics.base import Classes, Predictions
from bench._methods.metrics.no_skill import no_skill_score
from bench._methods.metrics.scorer import scorer_names
from bench._study.metric import ResolvedMetric


def random_predictions(seed, classes):
    random = np.random.default_rng(seed)
    truth = np.append(np.arange(classes), random.integers(classes, size=20))
    # Few distinct values, so that there are ties.
    weights = random.integers(1, 4, (len(truth), classes))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    predicted = probabilities.argmax(axis=1) if seed % 5 else np.zeros_like(truth)
    return Predictions(Classes(tuple("abcde"[:classes]), seed % classes), truth, predicted, probabilities)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(2, 5))
def test_every_metric_equals_that_of_scikit_learn(seed, classes):
    given = random_predictions(seed, classes)
    truth, predicted, probabilities = given.truth, given.predicted, given.probabilities
    positive = given.classes.positive
    of_positive = partial(metrics.precision_recall_fscore_support, labels=[positive], zero_division=0)
    precision, recall, f1, _ = np.ravel(of_positive(truth, predicted))
    assert {each.name: each.score(given) for each in registry.builtin_metrics()} == pytest.approx(
        {
            "error": metrics.zero_one_loss(truth, predicted),
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "f1": metrics.f1_score(truth, predicted, average="macro"),
            "mcc": metrics.matthews_corrcoef(truth, predicted),
            "auc": metrics.roc_auc_score(np.eye(classes)[truth], probabilities, average="macro"),
            "pr_auc": metrics.average_precision_score(truth == positive, probabilities[:, positive]),
            "cross_entropy": metrics.log_loss(truth, probabilities),
            "brier": metrics.brier_score_loss(truth, probabilities),
            "precision": precision,
            "recall": recall,
            "f1_positive": f1,
        }
    )
    for each in registry.builtin_metrics():
        assert each.bounds[0] <= each.score(given) <= each.bounds[1]
    unnamed = Predictions(Classes(given.classes.labels), truth, predicted, probabilities)
    expected = metrics.average_precision_score(np.eye(classes)[truth], probabilities)
    assert registry.metric("pr_auc").score(unnamed) == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 3])
def test_scikit_learns_scorer_names_work(classes):
    given = random_predictions(1, classes)
    scores = {name: registry.metric(name).score(given) for name in scorer_names()}
    assert None not in scores.values()
    truth, predicted = given.truth, given.predicted
    assert scores["f1_weighted"] == metrics.f1_score(truth, predicted, average="weighted")
    assert scores["jaccard"] == metrics.jaccard_score(truth == 1, predicted == 1)
    assert scores["d2_log_loss_score"] == pytest.approx(metrics.d2_log_loss_score(truth, given.probabilities))
    assert [registry.metric(name).name for name in ("roc_auc", "neg_log_loss")] == ["auc", "cross_entropy"]
    with pytest.raises(ValueError, match="unknown metric 'r2'"):
        registry.metric("r2")


def test_what_the_rows_leave_undefined_is_none():
    no_positive = Predictions(
        Classes(("a", "b"), 1), np.zeros(3, int), np.array([0, 1, 0]), np.full((3, 2), 0.5)
    )
    undefined = {each.name for each in registry.builtin_metrics() if each.score(no_positive) is None}
    assert undefined == {"auc", "pr_auc", "precision", "recall", "f1_positive"}


def test_a_certain_mistake_is_clipped():
    certain = Predictions(Classes(("a", "b")), np.array([0]), np.array([1]), np.array([[0.0, 1.0]]))
    assert registry.metric("log_loss").score(certain) == pytest.approx(-np.log(1e-15))


def test_a_cost_goes_from_truth_to_prediction_and_an_unlisted_mistake_costs_one():
    cost = ResolvedMetric.model_validate({"cost": {True: {False: 10}}}).method()
    classes = Classes(("False", "True"))
    assert cost.score(Predictions(classes, np.array([1, 1, 0, 0]), np.array([0, 1, 1, 0]))) == 11 / 4
    # With one positive in five it is cheapest always to say yes, and with one in twenty never.
    assert no_skill_score(cost, classes, np.array([80, 20]), np.array([8, 2])) == 0.8
    assert no_skill_score(cost, classes, np.array([95, 5]), np.array([19, 1])) == 0.5


@pytest.mark.parametrize("labels", [("no", "yes"), ("0", "1"), ("2", "7")])
def test_a_function_gets_the_datas_labels_and_the_positive_one(labels):
    spec = {"use": "sklearn.metrics.fbeta_score", "params": {"beta": 2}, "higher_is_better": True}
    truth, predicted = np.array([0, 0, 0, 1, 1]), np.array([0, 1, 1, 1, 1])
    score = (
        ResolvedMetric.model_validate(spec).method().score(Predictions(Classes(labels, 0), truth, predicted))
    )
    assert score == pytest.approx(metrics.fbeta_score(truth, predicted, beta=2, pos_label=0))
