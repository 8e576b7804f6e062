"""From the bytes of a file to a `RawTable`: archives, encodings, and one reader for each format."""
