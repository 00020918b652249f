"""Posterior inference on plain arrays. Private: use the estimators."""
