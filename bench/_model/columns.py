"""Model files of format 1 name this module."""

from bench._datasets.new_rows import TrainedColumns

__all__ = ["TrainedColumns"]
