"""What tests, soak runs and benchmarks share."""
