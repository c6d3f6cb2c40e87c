"""Lag, rates and warnings, told in the user's own process. All of it is worked out from query progress."""
