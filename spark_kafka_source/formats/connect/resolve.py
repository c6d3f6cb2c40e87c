"""Settles the type of a column of Connect's records, once, at `load()`."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

import pyarrow as pa

from .. import types
from ..base import Context
from ..json import ddl
from ..malformed import BadSchema, Malformed
from ..settings import ChangeFeed, Schemas, TypedColumn
from ..table import format_named
from . import debezium, shapes
from .writers import RegisteredWriters, Writers, writers_of


def resolve(
    column: TypedColumn,
    context: Context,
    feed: ChangeFeed | None,
    sample: Callable[[], Sequence[bytes]],
    registered: Callable[[], Schemas],
) -> TypedColumn:
    """The type is a given schema's, or else one that holds the sampled records and the registry's latest schema."""
    writers, form = writers_of(column, context), format_named(column.format)
    pinned = bool(column.schemas or column.version)
    own = isinstance(writers, RegisteredWriters) and not (column.schemas and _is_ddl(column.schemas[-1].text))
    if column.schemas and not own:
        if form.needs_writer and not context.writer_schemas:
            raise BadSchema("DDL cannot say how its records were written. Set schemaRegistry.url too")
        text = column.schemas if form.needs_writer else form.for_tasks(column.schemas)
        kind, column = ddl.parse(text[-1].text, connect=True), replace(column, schemas=())
    else:
        found = [] if pinned else _sampled(writers, sample())
        if isinstance(writers, RegisteredWriters):
            # A subject is not needed where records say what they hold, as under subscribePattern.
            with suppress(*([BadSchema] if found and not column.subject else [])):
                found.insert(0, writers.described(column.schemas or registered(), column.message)[1].kind)
        if not found:
            raise BadSchema(f"no record carries a schema. Give one in {column.name}Schema, as 'id BIGINT, born DATE'")
        kind = reduce(shapes.widest, found)
        column = replace(column, schemas=form.for_tasks(column.schemas) if column.schemas else ())
    kind = debezium.envelope(kind, pinned=pinned) if feed else kind
    return replace(column, ddl=types.to_ddl(kind), pinned=pinned, connect_type=kind)


def _is_ddl(text: str) -> bool:
    with suppress(BadSchema):
        return ddl.parse(text, connect=True) is not None
    return False


def _sampled(writers: Writers, values: Sequence[bytes]) -> list[pa.DataType]:
    """Those with the most fields first, since their order is likely the table's."""
    seen: dict[Hashable, None] = {}
    for value in values:
        with suppress(Malformed):
            seen[writers.open(value, None)[0]] = None
    kinds = []
    for writer in seen.keys() - {None}:
        with suppress(Malformed):
            kinds.append(writers.shape(writer, None).kind)
    return sorted(kinds, key=lambda kind: (-len(types.to_ddl(kind)), types.to_ddl(kind)))
