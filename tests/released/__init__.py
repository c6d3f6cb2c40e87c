"""What earlier releases stored and offered. Each folder is one release, named for its commit, and never changes."""
