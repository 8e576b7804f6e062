"""Planning: from a study to a run's manifest."""
