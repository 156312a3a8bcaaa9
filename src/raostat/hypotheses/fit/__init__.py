"""Hypotheses that leave some parameters unknown."""
