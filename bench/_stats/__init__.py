"""Statistics on arrays of losses, where lower is better. Nothing here knows the store or a metric.

Throughout, k is the number of methods. A block is a unit on which all methods are measured: a split or a
data set. Distributions come from scipy.special, since scipy.stats takes five times as long to import.
"""

# The significance level of every test.
ALPHA = 0.05
