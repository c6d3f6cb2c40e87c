"""Notices a source that is read twice at once on this host.

Spark starts a runner for each use, and tells it nothing of its query. So two queries cannot be told from a self-join.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import filelock

from .. import files

# Spark does not wait for a stopped query's runner to exit before it starts the next.
_HANDOVER_SECONDS = 2.0


@contextmanager
def claimed(reader: str) -> Iterator[bool]:
    """Gives whether this is the only runner. The lock lasts for the block, or until the process dies."""
    path = files.scratch("lock", reader)
    try:
        held = filelock.FileLock(path).acquire(timeout=_HANDOVER_SECONDS)
    except filelock.Timeout:
        yield False
        return
    with held:
        try:
            yield True
        finally:
            with suppress(OSError):
                path.unlink()
