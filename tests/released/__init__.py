"""What earlier releases stored and offered. Each folder is one release, named for its commit, and never changes."""

from pathlib import Path

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/surface.json"))
