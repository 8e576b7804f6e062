"""benchgrid."""
