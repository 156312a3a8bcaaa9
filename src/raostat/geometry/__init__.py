"""Distances and geodesics between distributions."""
