"""Importances and learning curves, as jobs compute them."""

import json

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge

from tests.support.jobs import cell_for, plan_of, run_cell, table_of


def explained(table, learner, metric, **explain):
    plan = plan_of(learners=[learner], metric=metric, explain=explain)
    [record] = run_cell(plan, table).values()
    return record, cell_for(plan, table)


def made_up(is_number, rows=3000):
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 4))
    amount = values @ [2, 1, 0.5, 0] + random.normal(size=rows)
    return table_of(values, amount if is_number else (amount > 0).astype(int))


@pytest.mark.parametrize(
    ("learner", "estimator", "metric"),
    [
        ("lda", LinearDiscriminantAnalysis(), "roc_auc"),
        ("lda", LinearDiscriminantAnalysis(), "accuracy"),
        ("sklearn.linear_model.Ridge", Ridge(), "neg_root_mean_squared_error"),
    ],
)
def test_importances_agree_with_scikit_learns(learner, estimator, metric):
    table = made_up(isinstance(estimator, Ridge))
    record, cell = explained(table, learner, metric, importance=True)
    estimator.fit(table.values[cell.train_rows], table.target[cell.train_rows])
    test = table.values[cell.test_rows], table.target[cell.test_rows]
    theirs = permutation_importance(estimator, *test, scoring=metric, n_repeats=30, random_state=0)
    # Ours is the mean of three shuffles.
    gaps = np.abs(record["importance_values"] - theirs.importances_mean)
    assert (gaps <= 3 * theirs.importances_std * (1 / 3 + 1 / 30) ** 0.5).all()


def test_columns_that_hide_each_other_are_shuffled_together_too():
    table = made_up(is_number=True)
    table.values[:, 3] = table.values[:, 0] * 3
    record, _ = explained(table, "sklearn.linear_model.Ridge", "rmse", importance=True)
    found = dict(zip(record["importance_features"], record["importance_values"], strict=True))
    assert found[json.dumps(["x0", "x3"])] > found[json.dumps(["x3"])] > found[json.dumps(["x0"])]


def test_a_curve_rises_with_the_rows_and_leaves_the_score_alone():
    table = made_up(is_number=True)
    learner = "sklearn.neighbors.KNeighborsRegressor"
    record, cell = explained(table, learner, "rmse", curve=[0.025, 0.25], importance=True)
    assert record["curve_rows"] == [len(cell.train_rows) // 40, len(cell.train_rows) // 4]
    assert record["curve_scores"][0] > record["curve_scores"][1]
    assert record["score_values"] == explained(table, learner, "rmse")[0]["score_values"]
