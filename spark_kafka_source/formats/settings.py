"""What the options say about typed columns."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from ..security.settings import TlsSettings

_ERROR_TYPE = "struct<reason:string,key:binary,value:binary>"


class ParseMode(StrEnum):
    """What becomes of a record that does not parse."""

    FAILFAST = auto()
    PERMISSIVE = auto()
    DROPMALFORMED = auto()

    @property
    def reported(self) -> tuple[str, ...]:
        """The record's columns that a report of it holds."""
        return ("key", "value") if self is ParseMode.PERMISSIVE else ("topic", "partition", "offset")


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
    # Known once `load()` has resolved it.
    ddl: str = ""
    inferred: bool = False


@dataclass(frozen=True)
class RegistrySettings:
    urls: tuple[str, ...]
    user_info: str | None = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    tls: TlsSettings


@dataclass(frozen=True)
class FormatSettings:
    columns: tuple[TypedColumn, ...]
    mode: ParseMode
    zone: str | None
    host_zone: str  # The driver's, since executors may each have another.
    registry: RegistrySettings | None

    @property
    def types(self) -> dict[str, str]:
        """Spark's type for each column that parsing changes or adds."""
        error = {"error": _ERROR_TYPE} if self.mode is ParseMode.PERMISSIVE else {}
        return {column.name: column.ddl for column in self.columns} | error
