"""A run's answer in plain sentences, from its stored tables."""
