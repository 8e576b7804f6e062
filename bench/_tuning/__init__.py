"""Hyper-parameter search: spaces and tuners."""
