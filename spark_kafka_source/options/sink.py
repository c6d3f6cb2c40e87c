"""A sink's options to its settings."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..errors import OptionError
from ..formats.settings import EncodingSettings
from ..logger import log
from .connection import ConnectionSettings, connection_settings
from .formats import encoding_settings
from .names import sort_names
from .sides import SINK
from .writing import ProducerSettings, producer_settings

_SPARKS_OWN = ("checkpointlocation", "queryname")


@dataclass(frozen=True)
class SinkSettings:
    connection: ConnectionSettings
    producer: ProducerSettings
    formats: EncodingSettings | None  # None if key and value are written as they are.
    topic: str | None
    include_timestamp: bool
    batch_id: int | None  # For a write in `foreachBatch` that Spark does not tell.
    given: frozenset[str]  # The names of the options that were set, in lower case.
    log_level: str
    tune_workers: bool


def parse(options: Mapping[str, str], columns: Collection[str]) -> SinkSettings:
    """`columns` are those of the rows."""
    if not options:
        raise OptionError(
            "Set the options kafka.bootstrap.servers and topic. In SQL, give them in the statement: "
            "INSERT INTO name WITH (...), since Spark does not pass a table's options to a Python sink."
        )
    raw, given = sort_names({name: text for name, text in options.items() if name.lower() not in _SPARKS_OWN}, SINK)
    if "batchId" in raw and "kafka.transactional.id" not in raw:
        raise OptionError("batchId alone does not make a write exactly once. Set kafka.transactional.id too.")
    if "keyFormat" in raw and "key" not in columns:
        log.warning("Ignoring keyFormat, since there is no column key.")
    return SinkSettings(
        connection=connection_settings(raw),
        producer=producer_settings(raw),
        formats=encoding_settings(raw, columns),
        topic=raw["topic"],
        include_timestamp=raw["includeTimestamp"],
        batch_id=raw["batchId"],
        given=given,
        log_level=raw["logLevel"],
        tune_workers=raw["tuneWorkers"],
    )
