"""zkafka beside Spark's built-in connector. docs/performance.md has the method and the results."""
