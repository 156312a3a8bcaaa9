"""What a test found, and what it says of the departure."""
