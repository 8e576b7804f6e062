"""No skill: the largest class for every row, with the class shares as probabilities."""

from bench._methods.learners.base import Learner

METHOD = Learner(
    id="sklearn.dummy.DummyClassifier",
    estimator="sklearn.dummy.DummyClassifier",
    # It reads no column, so a table that is too wide for one-hot coding should not be refused for its sake.
    input="frame",
    fit_seconds=lambda shape, parameters: 2e-3 + 1e-7 * shape.rows,
)
