"""The built-in pre-processing steps."""
