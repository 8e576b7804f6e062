"""Sethia's AdaBoost on 50 stumps."""

from bench._methods.learners.base import Learner

METHOD = Learner(
    id="sklearn.ensemble.AdaBoostClassifier",
    estimator="sklearn.ensemble.AdaBoostClassifier",
    fixed={"n_estimators": 50, "learning_rate": 1.0},
    fit_seconds=lambda shape, parameters: (
        parameters.get("n_estimators", 50) * (1.5e-3 + 3e-9 * shape.sorting * shape.width)
    ),
)
