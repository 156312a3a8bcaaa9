"""Statistics of how far labels set rows apart."""
