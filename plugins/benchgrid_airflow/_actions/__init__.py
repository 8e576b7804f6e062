"""What the pages ask for, such as an acceptance or a prediction. A task does it, never the API server."""
