"""Sethia's linear discriminant analysis."""

from bench._methods.learners.base import Learner

METHOD = Learner(
    id="sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
    estimator="sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
    fixed={"solver": "svd"},
    fit_seconds=lambda shape, parameters: 1.5e-3 + shape.cells * (6e-8 + 2e-10 * shape.width),
)
