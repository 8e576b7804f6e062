"""Study files: their schema, where they are found, and what they resolve to."""
