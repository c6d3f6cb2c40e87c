"""Notices two running queries that were started from one `load()`, and so name one group for two sinks."""

import tempfile
from pathlib import Path

import filelock

# Spark does not wait for a stopped query's runner to exit before it starts the next.
_HANDOVER_SECONDS = 2.0


def claim(load_id: str) -> filelock.BaseFileLock | None:
    """A lock to keep for as long as the query runs, or None if another query has it."""
    lock = filelock.FileLock(Path(tempfile.gettempdir(), f"zkafka-{load_id}.lock"))
    try:
        lock.acquire(timeout=_HANDOVER_SECONDS)
    except filelock.Timeout:
        return None
    return lock
