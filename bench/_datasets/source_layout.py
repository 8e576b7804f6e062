"""Model files of format 1 name this module."""

from bench._datasets.column_types import SourceLayout

__all__ = ["SourceLayout"]
