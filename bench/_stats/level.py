"""The significance level of every test. It stands apart so that readers of results need not import scipy."""

LEVEL = 0.05
