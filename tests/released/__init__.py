"""What earlier releases stored and offered. Each folder here is one release, named for its commit, and never changes."""
