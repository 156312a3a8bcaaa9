"""Scores of how unlike the controls a row is."""
