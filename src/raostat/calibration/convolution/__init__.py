"""Exact tails of sums over categories, without visiting every outcome."""
