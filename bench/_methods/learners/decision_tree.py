"""Sethia's decision tree."""

from bench._methods.learners.base import Learner

METHOD = Learner(
    id="sklearn.tree.DecisionTreeClassifier",
    estimator="sklearn.tree.DecisionTreeClassifier",
    fixed={"min_samples_leaf": 7},
    fit_seconds=lambda shape, parameters: 1e-3 + 1.5e-8 * shape.sorting * shape.width,
)
