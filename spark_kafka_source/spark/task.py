"""A read, as it runs in an executor's Python worker."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from .. import logger
from ..errors import OptionError
from ..model import OffsetRange, listing
from ..options.source import SourceSettings
from ..security.settings import TlsSettings
from . import worker
from .pairing import check_source, spark_setting

_DENYLIST = "spark.sql.kafka.disallowedOptions"


class Task(NamedTuple):
    ranges: Sequence[OffsetRange]
    tls: TlsSettings | None  # The stores as the driver last read them. The reader's own date from load().


def read_task(task: Task | None, settings: SourceSettings, *, moving: bool = False) -> Iterator[Any]:
    """Spark passes None for a batch without tasks. `moving` is for a batch read, whose bounds may move."""
    from ..fetch.prefetch import prefetch
    from ..records.decoder import decode

    if task is None:
        return
    connection, reading = replace(settings.connection, tls=task.tls), settings.reading
    logger.configure(settings.log_level)
    obey_denylist(settings.given)
    with closing(prefetch(task.ranges, connection, reading, moving=moving)) as chunks:
        batches = decode(chunks, reading.decode)
        if settings.formats:
            from ..formats.rows import RowParser

            parser = RowParser(settings.formats, spark_setting("spark.sql.session.timeZone"), reading.fetch.timeout)
            batches = parser.parse(batches, settings.columns)
        yield from batches
    check_source(reading)
    if settings.tune_workers:
        worker.tune()


def obey_denylist(given: frozenset[str]) -> None:
    """An operator's policy for the built-in connector."""
    denied = spark_setting(_DENYLIST) or ""
    if used := sorted(given & {"kafka." + name.strip().lower() for name in denied.split(",")}):
        raise OptionError(f"This cluster's {_DENYLIST} forbids the option {listing(used)}. Remove it.")
