"""The built-in metrics, and the kinds that a study defines for itself."""
