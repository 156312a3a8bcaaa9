"""Measurements as counts over fine cells, so that every tool for counts serves them too."""
