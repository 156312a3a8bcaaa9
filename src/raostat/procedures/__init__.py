"""The tests that users call, and their results."""
