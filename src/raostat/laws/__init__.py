"""The laws of whole samples, with their samplers and their outcomes."""
