"""The comparison of groups of rows."""
