"""Labelled inputs, errors, limits, random draws and parallel work."""
