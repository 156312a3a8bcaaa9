"""Critical regions, power, sample sizes and confidence regions."""
