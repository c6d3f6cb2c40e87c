"""Matches a writer's fields to the reader's: by name or alias, or else with the field's default."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from .. import types
from ..malformed import BadSchema
from ..new_fields.trees import Tree
from .shapes import Shape, parts_of

# For a default that a function computes, such as now(), Debezium gives one of these.
_STAND_INS = {
    "0",
    "1970-01-01T00:00:00Z",
    "1970-01-01T00:00:00.000000Z",
    "00:00:00Z",
    "00000000-0000-0000-0000-000000000000",
}


class Guide(NamedTuple):
    """What the reader's schema says of a field, beyond its type."""

    parts: Mapping[str, "Guide"] = {}
    aliases: tuple[str, ...] = ()
    number: int | None = None
    fallback: Shape | None = None  # Its default stands in where a writer lacks the field.


def guide_for(versions: Sequence[Shape], *, registered: bool, numbered: bool, of_table: bool) -> Guide:
    """From a schema's versions, the oldest first.

    A default is that of the first version with the field, since that is what a database gave to the rows of then.
    Without a registry, it counts only for a field that was seen to be added. A dropped one must stay null.
    """
    parts = {}
    for name, newest in versions[-1].parts.items():
        own = [each.parts[name] for each in versions if name in each.parts]
        usable = (registered or name not in versions[0].parts) and _has_default(own[0], of_table=of_table)
        inner = guide_for(own, registered=registered, numbered=numbered, of_table=of_table).parts
        parts[name] = Guide(inner, newest.aliases, newest.number if numbered else None, own[0] if usable else None)
    return Guide(parts)


def _has_default(field: Shape, *, of_table: bool) -> bool:
    if field.default is None or not of_table:
        return field.default is not None
    try:
        stored = field.default()
    except BadSchema:
        return True  # The records that need it will say so.
    if pa.types.is_temporal(stored.type):
        stored = stored.view(pa.type_for_alias(f"int{stored.type.bit_width}"))
    computable = pa.types.is_temporal(field.kind) or field.name.endswith((".Uuid", ".ZonedTime"))
    return not (computable and str(stored[0].as_py()) in _STAND_INS)


def renamed(shape: Shape, guide: Guide) -> Shape:
    """With the names that the guide's aliases give its fields."""
    if not (shape.parts and guide.parts):
        return shape
    later = types.aliased({name: each.aliases for name, each in guide.parts.items()}, shape.parts)
    names = {old: new for new, old in later.items()}
    parts = {names.get(name, name): part for name, part in shape.parts.items()}
    return shape._replace(parts={name: renamed(part, guide.parts.get(name, Guide())) for name, part in parts.items()})


def for_reader(shape: Shape, kind: pa.DataType, guide: Guide) -> Shape:
    """Its parts under the names that `kind` has. One with a `default` is missing from this writer."""
    ours = parts_of(kind)
    if not (shape.is_container and ours and shape.stored.id == kind.id):
        return shape._replace(default=None, parts=_own(shape))
    guides = {name: guide.parts.get(name, Guide()) for name in ours}
    by_number = {part.number: (name,) for name, part in shape.parts.items() if part.number}
    aliases = {name: each.aliases or by_number.get(each.number or 0, ()) for name, each in guides.items()}
    sources = types.matched(ours, shape.parts, aliases)
    parts = {name: each.fallback for name, each in guides.items() if each.fallback}
    parts = {name: each._replace(parts=_own(each)) for name, each in parts.items()}
    for name, source in sources.items():
        parts[name] = for_reader(shape.parts[source], ours[name], guides[name])._replace(source=source)
    return shape._replace(default=None, parts=parts)


def _own(shape: Shape) -> dict[str, Shape]:
    return {name: part._replace(default=None, source=name, parts=_own(part)) for name, part in shape.parts.items()}


def stored_paths(matched: Shape, wanted: pa.DataType) -> Iterator[tuple[str, ...]]:
    """The writer's fields that a conversion to that type needs."""
    if not (pa.types.is_struct(matched.stored) and types.is_struct(wanted) and matched.is_container):
        yield ()
        return
    yield (types.NO_FIELD,)
    for name, kind in parts_of(wanted).items():
        if (part := matched.parts.get(name)) and part.source is not None:
            yield from ((part.source, *path) for path in stored_paths(part, kind))


def unread(written: Shape, matched: Shape) -> Tree:
    """The writer's fields, held against those that the reader has taken."""
    taken = {part.source: part for part in matched.parts.values()}
    return {name: unread(part, taken[name]) if name in taken else None for name, part in written.parts.items()}
