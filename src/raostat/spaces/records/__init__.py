"""Whole data frames as samples: from columns to bins, to scores, to their sums."""
