"""Sample spaces, which alone know counts from measurements."""
