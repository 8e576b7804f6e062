"""Statistics on arrays of losses, where lower is better. Nothing here knows the store or a metric.

Throughout, k is the number of methods. A block is a unit on which all methods are measured: a split or a
data set. Distributions come from scipy.special, since scipy.stats takes five times as long to import.
"""

# The significance level of every test.
ALPHA = 0.05


def bonferroni_divisor(k: int) -> int:
    """Return among how many one-sided tests ALPHA is divided, when k methods are compared with the best."""
    return max(3, k - 1)


def interval_level(k: int) -> float:
    """Return the confidence level of a gain's interval in such a comparison."""
    return 1 - 2 * ALPHA / bonferroni_divisor(k)
