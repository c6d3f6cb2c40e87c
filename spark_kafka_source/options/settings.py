"""Validated options. They are pickled to the driver's runner and to every task. Times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..model import TopicPartition

COLUMNS = {
    "key": "binary",
    "value": "binary",
    "topic": "string",
    "partition": "int",
    "offset": "bigint",
    "timestamp": "timestamp",
    "timestampType": "int",
    "headers": "array<struct<key:string,value:binary>>",
}


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class PerPartition:
    """One number for every partition, or else numbers for whole topics and for single partitions."""

    everywhere: int | None
    topics: Mapping[str, int] = field(default_factory=dict)
    partitions: Mapping[TopicPartition, int] = field(default_factory=dict)

    def get(self, tp: TopicPartition) -> int | None:
        return self.partitions.get(tp, self.topics.get(tp.topic, self.everywhere))

    def numbers(self) -> set[int | None]:
        return {self.everywhere, *self.topics.values(), *self.partitions.values()}


class Offsets(PerPartition):
    """Offsets, EARLIEST or LATEST."""


class Timestamps(PerPartition):
    """Milliseconds since 1970."""


Bound = Offsets | Timestamps | Literal["committed"]


class Boundary(NamedTuple):
    """Where a read starts or ends, and the option that said so."""

    option: str
    bound: Bound


@dataclass(frozen=True)
class Subscription:
    """Either `pattern` or `topics`; `assigned` narrows the topics to some partitions."""

    topics: tuple[str, ...] = ()
    assigned: frozenset[TopicPartition] | None = None
    pattern: str | None = None


@dataclass(frozen=True)
class ClientSettings:
    """Connections are shared between tasks exactly when these are equal."""

    bootstrap: tuple[Address, ...]
    client_id: str
    read_committed: bool
    connect_timeout: float
    request_timeout: float
    backoff: float
    max_backoff: float
    receive_buffer: int | None
    max_response_bytes: int


@dataclass(frozen=True)
class LookupSettings:
    attempts: int
    interval: float
    first_timeout: float
    timeout: float
    metadata_ttl: float | None


@dataclass(frozen=True)
class FetchSettings:
    prefetch_bytes: int
    max_bytes: int
    max_partition_bytes: int | None
    min_bytes: int
    max_wait: float
    rack: str
    timeout: float


@dataclass(frozen=True)
class DecodeSettings:
    columns: tuple[str, ...]
    check_crcs: bool
    null_timestamps: bool
    max_batch_bytes: int

    @property
    def schema(self) -> str:
        return "struct<" + ",".join(f"{name}:{COLUMNS[name]}" for name in self.columns) + ">"


@dataclass(frozen=True)
class Limits:
    max_offsets: int | None
    min_offsets: int | None
    max_delay: float
    max_bytes: int | None = None
    target_duration: float | None = None


@dataclass(frozen=True)
class TaskSettings:
    min_tasks: int | None = None
    max_tasks: int | None = None
    max_offsets: int | None = None


@dataclass(frozen=True)
class GroupSettings:
    id: str
    mode: str
    fallback: str
    # The rest concerns members alone.
    instance_id: str | None
    strategies: tuple[str, ...] | None
    session_timeout: float
    heartbeat_interval: float
    max_poll_interval: float
    max_rebalance: float
    metadata_max_age: float


@dataclass(frozen=True)
class Settings:
    given: frozenset[str]  # The names of the options that were set, in lower case.
    subscription: Subscription
    start: Boundary | None
    end: Boundary | None
    unmatched_start_is_latest: bool
    fail_on_data_loss: bool
    client: ClientSettings
    lookup: LookupSettings
    fetch: FetchSettings
    decode: DecodeSettings
    limits: Limits
    tasks: TaskSettings
    group: GroupSettings | None
    log_level: str
