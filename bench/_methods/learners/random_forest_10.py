"""Sethia's random forest of ten trees."""

from bench._methods.learners.base import Learner, scikit_forest_seconds

METHOD = Learner(
    id="sklearn.ensemble.RandomForestClassifier",
    estimator="sklearn.ensemble.RandomForestClassifier",
    fixed={"n_estimators": 10, "min_samples_leaf": 7},
    fit_seconds=scikit_forest_seconds,
)
