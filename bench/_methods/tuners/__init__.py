"""The built-in tuners, and the search that they run in."""
