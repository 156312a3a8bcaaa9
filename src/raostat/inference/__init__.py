"""The three tests, their statistics, calibrations and results."""
