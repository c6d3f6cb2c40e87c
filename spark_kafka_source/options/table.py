"""Every option, with its parser and default. A test holds docs/options.md to this table."""

from collections.abc import Callable
from typing import Any, NamedTuple

from . import values as v

_GIB = 1 << 30  # Keeps every Arrow column within its 32-bit offsets.


class Option(NamedTuple):
    parse: Callable[[str], Any]
    default: str | None = None


OPTIONS = {
    "kafka.bootstrap.servers": Option(v.servers),
    "subscribe": Option(v.topics),
    "subscribePattern": Option(v.pattern),
    "assign": Option(v.assignment),
    "kafka.isolation.level": Option(v.choice("read_uncommitted", "read_committed"), "read_uncommitted"),
    "failOnDataLoss": Option(v.boolean, "true"),
    # Where to start and end
    "startingTimestamp": Option(v.timestamp),
    "startingOffsetsByTimestamp": Option(v.timestamps),
    "startingOffsets": Option(v.offsets("earliest", "latest", "committed")),
    "startingOffsetsByTimestampStrategy": Option(v.choice("error", "latest"), "error"),
    "endingTimestamp": Option(v.timestamp),
    "endingOffsetsByTimestamp": Option(v.timestamps),
    "endingOffsets": Option(v.offsets("latest")),
    # Rows
    "includeHeaders": Option(v.boolean, "false"),
    "columns": Option(v.columns),
    "timestampOverflow": Option(v.choice("error", "null"), "error"),
    "kafka.check.crcs": Option(v.boolean, "true"),
    "maxRecordBatchBytes": Option(v.size(1, _GIB), "256m"),
    # The size of a micro-batch and of its tasks
    "maxOffsetsPerTrigger": Option(v.integer(1)),
    "maxBytesPerTrigger": Option(v.size(1, 1 << 60)),
    "targetBatchDuration": Option(v.timeout),
    "minOffsetsPerTrigger": Option(v.integer(0)),
    "maxTriggerDelay": Option(v.duration, "15m"),
    "minPartitions": Option(v.integer(1, 1_000_000)),
    "maxPartitions": Option(v.integer(1)),
    "maxRecordsPerPartition": Option(v.integer(1)),
    # The group
    "kafka.group.id": Option(v.name),
    "groupMode": Option(v.choice("none", "commit", "member"), "commit"),
    "committedFallback": Option(v.choice("earliest", "latest", "error"), "earliest"),
    "groupIdPrefix": Option(v.text),
    "maxRebalanceDuration": Option(v.timeout),
    "kafka.partition.assignment.strategy": Option(v.strategies),
    "kafka.group.instance.id": Option(v.name),
    "kafka.session.timeout.ms": Option(v.protocol_timeout, "45000"),
    "kafka.heartbeat.interval.ms": Option(v.timeout, "3000"),
    "kafka.max.poll.interval.ms": Option(v.protocol_timeout, "300000"),
    "kafka.metadata.max.age.ms": Option(v.duration, "5000"),
    # Fetching
    "prefetchBytes": Option(v.size(0, 64 * _GIB), "32m"),
    "kafka.fetch.max.bytes": Option(v.size(0), "50m"),
    "kafka.max.partition.fetch.bytes": Option(v.size(0)),
    "kafka.fetch.min.bytes": Option(v.size(0), "1"),
    "kafka.fetch.max.wait.ms": Option(v.duration, "500"),
    "kafka.client.rack": Option(v.text),
    "maxResponseBytes": Option(v.size(1024, _GIB), "256m"),
    # Connections, retries and deadlines
    "kafka.client.id": Option(v.text, "zkafka"),
    "kafka.security.protocol": Option(v.choice("plaintext"), "PLAINTEXT"),
    "kafka.receive.buffer.bytes": Option(v.unless_minus_one(v.size(0)), "-1"),
    "kafka.socket.connection.setup.timeout.ms": Option(v.timeout, "10000"),
    "kafka.request.timeout.ms": Option(v.timeout, "30000"),
    "kafka.default.api.timeout.ms": Option(v.timeout, "60000"),
    "kafka.retry.backoff.ms": Option(v.duration, "100"),
    "kafka.retry.backoff.max.ms": Option(v.duration, "1000"),
    "kafkaConsumer.pollTimeoutMs": Option(v.timeout, "120000"),
    "fetchOffset.numRetries": Option(v.integer(1, 1_000_000), "3"),
    "fetchOffset.retryIntervalMs": Option(v.duration, "1000"),
    "partition.metadata.cache.ttl.ms": Option(v.unless_minus_one(v.timeout), "-1"),
    "logLevel": Option(v.choice("debug", "info", "warning", "error"), "warning"),
}

_RAW_BYTES = "keys and values arrive as bytes; convert them with DataFrame operations"
_NO_SECURITY = "this version of zkafka connects without TLS or SASL"

# Ignoring these would change results or security. An entry that ends in a dot is a prefix.
REFUSED = {
    "kafka.auto.offset.reset": "use startingOffsets to say where to start, and failOnDataLoss for lost offsets",
    "kafka.enable.auto.commit": "zkafka commits finished batches itself when kafka.group.id is set",
    "kafka.interceptor.classes": "no Java consumer runs, so no interceptor would be called",
    "kafka.key.deserializer": _RAW_BYTES,
    "kafka.value.deserializer": _RAW_BYTES,
    "kafka.config.providers": "placeholders in other settings would not be filled in; give their values",
    "kafka.security.providers": _NO_SECURITY,
    "kafka.ssl.": _NO_SECURITY,
    "kafka.sasl.": _NO_SECURITY,
    "configfile": "give its settings as options, each prefixed with 'kafka.'",
    "keyformat": _RAW_BYTES,
    "valueformat": _RAW_BYTES,
    "lastrecords": "use startingOffsets or startingTimestamp",
}

# Names from other connectors and clients. They are too far from ours to be near misses, and as harmful to ignore.
MISTAKEN = {
    "auto.offset.reset": "startingOffsets",
    "startOffset": "startingOffsets",
    "endOffset": "endingOffsets",
    "maxRecordsPerTrigger": "maxOffsetsPerTrigger",
    "maxRowsPerTrigger": "maxOffsetsPerTrigger",
    "maxEventsPerTrigger": "maxOffsetsPerTrigger",
    "maxOffsetsPerBatch": "maxOffsetsPerTrigger",
}

# Settings of Java's client that resemble one of ours, and are no typing mistake.
HARMLESS = {
    "kafka.metadata.max.idle.ms",
    "kafka.socket.connection.setup.timeout.max.ms",
    "kafka.reconnect.backoff.ms",
    "kafka.reconnect.backoff.max.ms",
}
