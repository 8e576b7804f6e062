"""What the four presets of boosted trees share."""
