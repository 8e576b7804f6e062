"""Fitted models: a study's pipeline, trained on all rows, that predicts new ones."""
