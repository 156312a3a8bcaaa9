"""Batches in time order: an alarm as a stream changes, and the dates of a series' changes."""
