"""Statistics, which map a batch of samples to numbers."""
