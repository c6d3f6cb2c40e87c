"""Option strings to frozen settings, in parts: `connection`, `reading` and `formats`. `source` joins them."""
