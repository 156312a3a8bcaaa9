"""Errors, limits, seeds, workers and compilation."""
