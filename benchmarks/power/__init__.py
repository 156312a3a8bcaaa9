"""Statistical power beside the tests that a user would otherwise run."""
