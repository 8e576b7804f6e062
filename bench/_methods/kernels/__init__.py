"""Compiled loops and the numerical routines around them."""
