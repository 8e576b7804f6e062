"""Measures what a table's columns are good for, for `run` and `init` alike: ids, groups, time and leakage."""
