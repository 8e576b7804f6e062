"""Sethia's ten learners, which are scikit-learn's and not tuned."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from bench._methods.learners.base import Learner, scikit_forest_seconds


class SethiaLogistic(LogisticRegression):
    """L2-penalised, with liblinear for two classes and newton-cg for more."""

    def __init__(
        self, C: float = 1.0, tol: float = 1e-4, max_iter: int = 100, random_state: Any = None
    ) -> None:
        super().__init__(C=C, tol=tol, max_iter=max_iter, random_state=random_state)

    def fit(self, X: Any, y: Any) -> Any:
        self.solver = "liblinear" if len(np.unique(y)) == 2 else "newton-cg"
        return super().fit(X, y)


GAUSSIAN_NB = Learner(
    id="sklearn.naive_bayes.GaussianNB",
    estimator="sklearn.naive_bayes.GaussianNB",
    fit_seconds=lambda shape, parameters: 1.2e-3 + 1.5e-8 * shape.entries,
)
LDA_SVD = Learner(
    id="sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
    estimator="sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
    fixed={"solver": "svd"},
    fit_seconds=lambda shape, parameters: 1.5e-3 + shape.entries * (6e-8 + 2e-10 * shape.width),
)
KNN = Learner(
    id="sklearn.neighbors.KNeighborsClassifier",
    estimator="sklearn.neighbors.KNeighborsClassifier",
    fixed={"n_neighbors": 5},
    fit_seconds=lambda shape, parameters: (
        2e-3 + 2e-6 * shape.rows + shape.rows**2 * (5e-10 + 2e-11 * shape.width)
    ),
)
ADABOOST = Learner(
    id="sklearn.ensemble.AdaBoostClassifier",
    estimator="sklearn.ensemble.AdaBoostClassifier",
    fixed={"n_estimators": 50, "learning_rate": 1.0},
    fit_seconds=lambda shape, parameters: (
        parameters.get("n_estimators", 50) * (1.5e-3 + 3e-9 * shape.sorting * shape.width)
    ),
)
GRADIENT_BOOSTING = Learner(
    id="sklearn.ensemble.GradientBoostingClassifier",
    estimator="sklearn.ensemble.GradientBoostingClassifier",
    fixed={"n_estimators": 100, "learning_rate": 0.1},
    fit_seconds=lambda shape, parameters: (
        parameters.get("n_estimators", 100) * shape.outputs * (8e-4 + 5e-9 * shape.sorting * shape.width)
    ),
)
DECISION_TREE = Learner(
    id="sklearn.tree.DecisionTreeClassifier",
    estimator="sklearn.tree.DecisionTreeClassifier",
    fixed={"min_samples_leaf": 7},
    fit_seconds=lambda shape, parameters: 1e-3 + 1.5e-8 * shape.sorting * shape.width,
)
RANDOM_FOREST_10 = Learner(
    id="sklearn.ensemble.RandomForestClassifier",
    estimator="sklearn.ensemble.RandomForestClassifier",
    fixed={"n_estimators": 10, "min_samples_leaf": 7},
    fit_seconds=scikit_forest_seconds,
)
EXTRA_TREES = Learner(
    id="sklearn.ensemble.ExtraTreesClassifier",
    estimator="sklearn.ensemble.ExtraTreesClassifier",
    fixed={"n_estimators": 10, "min_samples_leaf": 7},
    fit_seconds=lambda shape, parameters: scikit_forest_seconds(shape, parameters, per_entry=6e-9),
)
LOGISTIC = Learner(
    id="bench.learners._logistic.SethiaLogistic",
    revision=1,
    libraries=("numba",),
    estimator=f"{__name__}.SethiaLogistic",
    fit_seconds=lambda shape, parameters: 5e-3 + 5e-7 * shape.entries * shape.outputs,
    similar=("sklearn.linear_model.LogisticRegression",),
)
LINEAR_SVM = Learner(
    id="sklearn.svm.LinearSVC",
    estimator="sklearn.svm.LinearSVC",
    fixed={"C": 1.0},
    fit_seconds=lambda shape, parameters: 5e-3 + 3e-7 * shape.entries * shape.outputs,
)
