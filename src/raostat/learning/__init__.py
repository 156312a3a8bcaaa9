"""From a reference table to a manifold."""
