"""Data sets: the catalog, downloads, readers of users' files, and the prepared table."""
