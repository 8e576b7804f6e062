"""Pure statistics on arrays of losses, where lower is better. Nothing here knows the store or a metric."""

# The significance level of every test.
LEVEL = 0.05
