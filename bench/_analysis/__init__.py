"""Statistics, time analysis and the comparison between runs. Each is computed once and stored."""
