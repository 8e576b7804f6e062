"""From a run's stored results to its rankings, tests and diagnostics. Each is computed once and stored."""
