"""Pure statistics on arrays of losses, where lower is better. Nothing here knows the store or a metric.

Distributions come from scipy.special, since scipy.stats takes five times as long to import.
"""

# The significance level of every test.
ALPHA = 0.05
