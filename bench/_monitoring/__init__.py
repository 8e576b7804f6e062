"""Monitoring of a study that runs again and again: drift in its data, changes in its results, and alarms."""
