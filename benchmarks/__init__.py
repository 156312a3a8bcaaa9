"""Speed and power benchmarks. Run ``python -m benchmarks --help`` from the project's root."""
