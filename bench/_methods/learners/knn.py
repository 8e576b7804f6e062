"""Sethia's five nearest neighbours."""

from bench._methods.learners.base import Learner

METHOD = Learner(
    id="sklearn.neighbors.KNeighborsClassifier",
    estimator="sklearn.neighbors.KNeighborsClassifier",
    fixed={"n_neighbors": 5},
    fit_seconds=lambda shape, parameters: (
        2e-3 + 2e-6 * shape.rows + shape.rows**2 * (5e-10 + 2e-11 * shape.width)
    ),
)
