"""Parametric families of measurements and counts."""
