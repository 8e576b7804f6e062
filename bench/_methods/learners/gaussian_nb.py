"""Sethia's Gaussian naive Bayes."""

from bench._methods.learners.base import Learner

METHOD = Learner(
    id="sklearn.naive_bayes.GaussianNB",
    estimator="sklearn.naive_bayes.GaussianNB",
    fit_seconds=lambda shape, parameters: 1.2e-3 + 1.5e-8 * shape.cells,
)
