"""Statistics against a null that is fitted to every sample."""
