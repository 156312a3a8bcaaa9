"""From a statistic to a p-value or a critical value."""
