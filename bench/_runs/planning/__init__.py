"""From a study to a run's manifest."""
