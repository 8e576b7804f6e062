"""The one way from raw rows to predictions, which jobs and models share."""
