"""Studies that are given in Python, with their frames and objects, and how a notebook shows their runs."""
