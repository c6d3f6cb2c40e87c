"""Long, seeded runs under faults, for `make soak`. The test suite runs each briefly."""
