"""The built-in tuners, and the hyperparameter search that they run in.

A *trial* is one evaluated setting of the hyperparameters. A *point* is its position in the unit cube.
"""
