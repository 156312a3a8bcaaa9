"""One module per feature, each with a ``comparisons()`` generator."""
