"""From the bytes of a file to its cells: archives, encodings, and one reader per format."""
