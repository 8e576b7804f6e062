"""Sethia's gradient boosting."""

from bench._methods.learners.base import Learner

METHOD = Learner(
    id="sklearn.ensemble.GradientBoostingClassifier",
    estimator="sklearn.ensemble.GradientBoostingClassifier",
    fixed={"n_estimators": 100, "learning_rate": 0.1},
    fit_seconds=lambda shape, parameters: (
        parameters.get("n_estimators", 100) * shape.outputs * (8e-4 + 5e-9 * shape.sorting * shape.width)
    ),
)
