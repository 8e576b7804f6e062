"""Sethia's linear support vector machine."""

from bench._methods.learners.base import Learner

METHOD = Learner(
    id="sklearn.svm.LinearSVC",
    estimator="sklearn.svm.LinearSVC",
    fixed={"C": 1.0},
    fit_seconds=lambda shape, parameters: 5e-3 + 3e-7 * shape.cells * shape.outputs,
)
