"""The weighted pipeline for imbalanced-learn, in a file of its own because that library is optional."""

from imblearn.pipeline import Pipeline

from bench._methods.learners.weighted_composites import WeightedPipeline


class WeightedSamplingPipeline(WeightedPipeline, Pipeline):
    """Carries the weights through its samplers. Prediction skips the samplers, as in its base class."""
