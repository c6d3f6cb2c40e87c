"""Option strings to frozen settings."""
