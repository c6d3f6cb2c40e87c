"""What the options say about typed columns."""

import re
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any, NamedTuple

from ..security.settings import OAuth, TlsSettings


class ParseMode(StrEnum):
    """What becomes of a record that does not parse."""

    FAILFAST = auto()
    PERMISSIVE = auto()
    DROPMALFORMED = auto()

    @property
    def reported(self) -> tuple[str, ...]:
        """The record's columns that a report of it holds."""
        return ("key", "value") if self is ParseMode.PERMISSIVE else ("topic", "partition", "offset")


class TimeUnit(StrEnum):
    SECONDS = auto()
    MILLISECONDS = auto()
    MICROSECONDS = auto()
    NANOSECONDS = auto()

    @property
    def per_second(self) -> int:
        return int(1000 ** list(TimeUnit).index(self))


class WireFormat(StrEnum):
    """How a serializer says which schema it wrote with."""

    CONFLUENT = auto()
    APICURIO = auto()  # A global id, of eight bytes.
    APICURIO_CONTENT_ID = "apicurio-content-id"


# Every column that parsing may add. `FormatSettings.added` says when.
ADDED = ("op", "before", "source", "unavailable", "rawKey", "rawValue", "keySchemaId", "valueSchemaId")


def context_of(subject: str) -> str:
    """Such as `:.prod:`. Empty if it names none."""
    return found[0] if (found := re.match(r":\.[^:]*:", subject)) else ""


class SchemaText(NamedTuple):
    name: str  # By which other schemas refer to it.
    text: str


Schemas = tuple[SchemaText, ...]  # A schema comes last, after those that it refers to.


@dataclass(frozen=True)
class TypedColumn:
    name: str  # key or value, with which its options' names start.
    format: str  # A name in the table of formats.
    schemas: Schemas  # The reader's.
    subject: str | None
    version: int | None
    message: str | None
    registered: bool  # Whether a missing reader schema is to be looked for in the registry.
    # Known once `load()` has resolved it.
    ddl: str = ""
    inferred: bool = False
    connect_type: Any = None  # The Arrow type, under connectTypes.
    pinned: bool = False  # Whether the user chose that.
    needed: frozenset[tuple[str, ...]] = frozenset([()])  # The paths of the fields to build. The others are skipped.

    @property
    def named_subject(self) -> str | None:
        """A context alone keeps the topic's own subject."""
        return self.subject if self.subject != context_of(self.subject or "") else None


@dataclass(frozen=True)
class RegistrySettings:
    urls: tuple[str, ...]
    user_info: str | None = field(repr=False)
    oauth: OAuth | None
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    tls: TlsSettings


class ChangeFeed(NamedTuple):
    keep_tombstones: bool
    null_unavailable: bool

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that it adds."""
        return ("op", "before", "source", *(["unavailable"] if self.null_unavailable else []))


@dataclass(frozen=True)
class FormatSettings:
    columns: tuple[TypedColumn, ...]
    mode: ParseMode
    zone: str | None
    host_zone: str  # The driver's, since executors may each have another.
    time_unit: TimeUnit  # Of a JSON number in a timestamp field.
    wire: WireFormat
    registry: RegistrySettings | None
    context: str  # The registry's, for a column that has no subject: that of the other column's.
    connect: bool = False
    feed: ChangeFeed | None = None
    include_raw: bool = False

    @property
    def added(self) -> dict[str, str]:
        """The columns that come beside the typed ones, but for `error`. Each has the one that it is made from."""
        added = dict.fromkeys(self.feed.columns if self.feed else (), "value")
        if self.include_raw:
            added |= {"rawKey": "key", "rawValue": "value"}
            added |= {f"{name}SchemaId": name for name in ("key", "value")} if self.registry else {}
        return added

    @property
    def record_columns(self) -> tuple[str, ...]:
        """Those that parsing needs, whichever the user asked for. A header may name a value's schema."""
        return (*self.mode.reported, *(["headers"] if self.registry else []))


@dataclass(frozen=True)
class EncodingSettings:
    """For a sink. A column's `schemas` are the writer's, and `registered` says that the subject's version is wanted."""

    columns: tuple[TypedColumn, ...]
    registry: RegistrySettings | None
    context: str
    auto_register: bool
    registry_columns: tuple[str, ...]  # Those that get a schema's id as their prefix.
