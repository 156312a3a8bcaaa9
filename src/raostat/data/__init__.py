"""What users pass, coerced once: tables, measurements, distributions and their labels."""
