"""Apart from `weighted_composites`, since imbalanced-learn is optional."""

from imblearn.pipeline import Pipeline

from bench._methods.learners.weighted_composites import WeightedPipeline


class WeightedSamplingPipeline(WeightedPipeline, Pipeline):
    """Carries the weights through its samplers. When it predicts, it passes them over as its base does."""
