"""The weighted mean of other learners. `_pipeline` chooses its weights and fits its members."""

from bench._methods.learners.base import Learner

METHOD = Learner(
    id="bench.presets.ensemble",
    revision=2,
    estimator="sklearn.ensemble.VotingClassifier",
    # The members' own jobs have done the rest.
    fit_seconds=lambda shape, parameters: 0.02 + 1e-5 * shape.rows * max(shape.classes, 1),
).with_regressor("sklearn.ensemble.VotingRegressor")
