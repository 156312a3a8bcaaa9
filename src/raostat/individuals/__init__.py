"""Miñarro and Oller's distance between individuals, and what is built on it."""
