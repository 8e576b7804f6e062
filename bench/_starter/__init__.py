"""A first study for a table, as `benchgrid init` writes it."""
