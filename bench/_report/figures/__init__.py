"""The report's figures, drawn from stored rows."""
