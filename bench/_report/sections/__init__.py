"""The report's sections. Each yields its parts, and nothing if it does not apply."""
