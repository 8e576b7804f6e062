"""The `benchgrid` command."""
