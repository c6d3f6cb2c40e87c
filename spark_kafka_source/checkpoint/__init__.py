"""What Spark stores and shows for us: offsets and their notes. This is user data: see docs/checkpoints.md."""
