"""The raostat command."""
