"""Whole samples as points: how groups, controls and series see rows of any kind."""
