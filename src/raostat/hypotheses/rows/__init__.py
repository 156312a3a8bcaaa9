"""Hypotheses under which whole rows, and not their observations, are exchangeable."""
