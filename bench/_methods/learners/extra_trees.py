"""Sethia's ten extremely randomised trees."""

from bench._methods.learners.base import Learner, scikit_forest_seconds

METHOD = Learner(
    id="sklearn.ensemble.ExtraTreesClassifier",
    estimator="sklearn.ensemble.ExtraTreesClassifier",
    fixed={"n_estimators": 10, "min_samples_leaf": 7},
    fit_seconds=lambda shape, parameters: scikit_forest_seconds(shape, parameters, per_cell=6e-9),
)
