"""Rounded measurements: the grid that they were recorded on, and how tests allow for it."""
