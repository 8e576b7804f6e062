"""Where files come from: the download cache, UCI and OpenML."""
