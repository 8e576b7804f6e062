"""The kinds of column, one file each. Training and prediction read a value with the same code."""
