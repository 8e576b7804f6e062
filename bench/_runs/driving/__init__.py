"""Taking a planned run to its end."""
