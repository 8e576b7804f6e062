"""`publish`: a run's choice is fitted, passes one gate, and takes the place of the model before it."""

from bench._model.publishing.stage import publish_choice

__all__ = ["publish_choice"]
