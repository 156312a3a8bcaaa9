"""What is random if nothing is going on."""
