"""Studies that are given in Python, with their frames and objects."""
