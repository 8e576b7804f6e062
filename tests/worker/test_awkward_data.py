"""Data on which the libraries' own methods raise or mislead."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_iris

from bench._methods.kernels.mcd import subset_size
from bench.learners import LDA, QDA
from bench.steps import OutlierRemoval
from tests.support.jobs import PAPER_LEARNERS, mixed_table, plan_of, run_cell, table_of
from tests.support.scores import score_of

RANDOM = np.random.default_rng(0)
PREDEFINED = {"kind": "predefined", "column": "fold"}
LEARNERS = [*PAPER_LEARNERS, "gaussian_nb", "linear_svm", "logistic"]


def test_the_unit_of_a_column_changes_no_outlier():
    X, y = load_iris(return_X_y=True)
    kept = OutlierRemoval(0.75, 0).fit_predict(X, y)
    assert (kept == -1).any()
    for units in (1e-5, [1e-7, 1, 1e6, 3]):
        assert (OutlierRemoval(0.75, 0).fit_predict(X * units, y) == kept).all()


@given(st.floats(0.5, 1), st.floats(0.5, 1), st.integers(1, 60), st.integers(2, 5000))
def test_equation_2_grows_from_half_the_rows_to_all(alpha, other, p, spare_rows):
    n = p + spare_rows
    half = (n + p + 1) // 2
    low, high = (subset_size(each, n, p) for each in sorted([alpha, other]))
    assert subset_size(0.5, n, p) == half <= low <= high <= subset_size(1, n, p) == n
    assert abs(subset_size(alpha, n, p) - (half + (n - half) * (2 * alpha - 1))) < 1 + 1e-9


def test_degenerate_classes_stay_whole():
    X, y = RANDOM.normal(size=(105, 6)), np.repeat(["flat", "plain", "tiny"], [50, 50, 5])
    X[:45, 0], X[50] = 0, 30
    step = OutlierRemoval(0.75, 0).fit(X, y)
    assert list(step.whole_classes_) == ["flat", "tiny"]
    assert step.inliers_[y != "plain"].all()
    assert not step.inliers_[50]


def test_constant_and_dependent_columns_are_left_out_of_the_outlier_search():
    X, y = load_iris(return_X_y=True)
    padded = np.column_stack([X, np.ones(150), X[:, 0] + X[:, 1]])
    assert (OutlierRemoval(0.9, 0).fit_predict(padded, y) == OutlierRemoval(0.9, 0).fit_predict(X, y)).all()


def test_only_a_true_singularity_fails_qda():
    cancer, (X, y) = load_breast_cancer(return_X_y=True), load_iris(return_X_y=True)
    assert QDA().fit(*cancer).score(*cancer) > 0.95
    for learner in (LDA(), QDA()):
        assert (learner.fit(X / 100, y).predict(X / 100) == learner.fit(X, y).predict(X)).all()
    X[y == 0, 0] = 1
    [record] = run_cell(plan_of(learners=["qda"]), table_of(X, y)).values()
    assert record["status"] == "failed"
    assert "singular" in record["message"]


@pytest.mark.parametrize("fold_of_the_rare_class", [0, 1])
def test_a_class_absent_from_training_or_test_rows_keeps_its_column(fold_of_the_rare_class):
    target = np.array([0, 2] * 30 + [1])
    fold = np.append(np.arange(60) // 30, fold_of_the_rare_class)
    table = table_of(RANDOM.normal(size=(61, 2)) + 10 * target[:, None] ** 2, target, fold=fold)
    learners = [name for name in LEARNERS if name != "qda"]
    for record in run_cell(plan_of(learners=learners, resampling=PREDEFINED), table).values():
        assert record["status"] == "ok", record["message"]
        probabilities = record["probabilities"].reshape(-1, 3)
        assert probabilities[record["truth"] == 2].mean(axis=0).argmax() == 2
        assert np.isfinite(score_of(record, "cross_entropy"))
        assert (score_of(record, "auc") is None) == (fold_of_the_rare_class == 1)


def test_a_category_seen_only_in_test_rows_is_predicted():
    source = mixed_table()
    values, fold = source.values.copy(), np.arange(90) // 30
    values[0, 4], values[1, 4] = 2, np.nan
    plan = plan_of(learners=LEARNERS, variants=["none", "pca+fil"], resampling=PREDEFINED)
    records = run_cell(plan, table_of(values, source.target, [4], fold=fold)).values()
    assert [record.get("message") for record in records] == [None] * len(plan.pipelines)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_only_constant_features_give_the_baseline_or_a_recorded_failure():
    plan = plan_of(learners=["gaussian_nb", *PAPER_LEARNERS], variants=["none", "ro+pca+fil"])
    first, *others = run_cell(plan, table_of(np.ones((40, 2)), np.arange(40) % 2)).values()
    assert (first["status"], first["message"]) == ("failed", "ValueError: the learner's output is not finite")
    for record in others:
        assert len(set(record["predicted"])) == 1
        assert np.isfinite(record["probabilities"]).all()
