"""Debezium's change events, whose envelope has the row `before` and `after` a change, its `op` and its `source`."""

import hashlib
import uuid
from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from .. import types
from ..base import Context
from ..json import ddl
from ..malformed import BadSchema
from ..settings import ChangeFeed, TypedColumn
from .converting import Conversion
from .decoder import ConnectDecoder
from .shapes import Shape, parts_of

# What every connector tells, and the places in PostgreSQL's and MySQL's logs.
_SOURCE = """version STRING, connector STRING, name STRING, ts_ms BIGINT, snapshot STRING, db STRING, schema STRING,
    table STRING, lsn BIGINT, file STRING, pos BIGINT"""
_WITH_ROW, _OPS = pa.array(["c", "r", "u"]), pa.array(["c", "r", "u", "d", "t"])
_PLACEHOLDER = b"__debezium_unavailable_value"
# In an array of UUIDs it is Java's name-based one for the same bytes.
_TEXTS = [
    _PLACEHOLDER.decode(),
    str(uuid.UUID(bytes=hashlib.md5(_PLACEHOLDER, usedforsecurity=False).digest(), version=3)),
]
_HSTORE = b'{"%s":"%s"}' % (_PLACEHOLDER, _PLACEHOLDER)
_NAMES = types.array_of(pa.string())


def envelope(kind: pa.DataType, *, pinned: bool) -> pa.DataType:
    """A pinned type may be the row's alone."""
    parts = parts_of(kind) if pa.types.is_struct(kind) else {}
    if not {"after", "op"} <= parts.keys():
        if not (pinned and parts):
            raise BadSchema("it is not Debezium's envelope. For records that are unwrapped, use connectTypes alone")
        parts = {"after": kind}
    if not pa.types.is_struct(row := parts["after"]):
        raise BadSchema("its rows are not structs, as MongoDB's are not. Use connectTypes alone")
    source = parts.get("source") or ddl.parse(_SOURCE)
    return pa.struct([("before", row), ("after", row), ("source", source), ("op", pa.string())])


def columns_of(kind: pa.DataType, feed: ChangeFeed) -> dict[str, pa.DataType]:
    """Those that an envelope becomes."""
    parts = parts_of(kind)
    kinds = {"value": parts["after"], "op": pa.string(), "before": parts["before"], "source": parts["source"]}
    return kinds | ({"unavailable": _NAMES} if feed.null_unavailable else {})


def needed_of(needed: Mapping[str, Collection[tuple[str, ...]]]) -> frozenset[tuple[str, ...]]:
    """The envelope's paths, from those below the columns."""
    row = [*needed.get("value", ()), *needed.get("before", ()), (types.NO_FIELD,)]
    row += [()] if "unavailable" in needed else []
    paths = [(side, *path) for side in ("before", "after") for path in row]
    return frozenset([("op",), *paths, *(("source", *path) for path in needed.get("source", ()))])


class ChangeDecoder(ConnectDecoder):
    """It gives a struct of the columns."""

    def __init__(self, column: TypedColumn, context: Context, whole: pa.DataType, feed: ChangeFeed) -> None:
        context = context._replace(row_fields=("after", "before"))
        super().__init__(column, context, whole, types.narrowed(whole, column.needed))
        self._feed = feed

    def rows_in(self, values: pa.Array) -> pa.Array | None:
        return values.flatten()[0] if ("after",) in self._column.needed else None

    def finish(self, conversion: Conversion, stored: pa.Array, shape: Shape, rows: pa.Array) -> pa.Array:
        stored, lacking = _without_placeholders(stored)
        whole = super().finish(conversion, stored, shape, rows)
        parts = dict(zip(parts_of(whole.type), whole.flatten(), strict=True))
        op, after, before = parts["op"], parts["after"], parts["before"]
        unknown = pc.and_(whole.is_valid(), pc.invert(pc.is_in(op, _OPS)))
        conversion.blame(rows.filter(unknown), "it is not a change event of Debezium's, whose op is c, r, u, d or t")
        conversion.blame(
            rows.filter(pc.and_(pc.is_in(op, _WITH_ROW), after.is_null())), "it has no row after the change"
        )
        deleted = pc.equal(op, "d").fill_null(False)
        columns = {"value": pc.if_else(deleted, before, after), "op": op, "before": before}
        columns |= {"source": parts["source"]} if "source" in parts else {}
        names: dict[int, list[str]] = {}
        for (side, name), mask in lacking.items():
            # In `before` it is null, as is every field that the database does not log.
            for row in rows.filter(pc.and_(mask, deleted) if side == "before" else mask).to_pylist():
                names.setdefault(row, []).append(name)
        if self._feed.null_unavailable:
            columns["unavailable"] = pa.array([names.get(row, []) for row in range(len(rows))], _NAMES)
        else:
            updates = {row: own for row, own in names.items() if not deleted[row].as_py()}
            conversion.problems |= {row: _unavailable(own[0]) for row, own in updates.items()}
        return pa.StructArray.from_arrays(list(columns.values()), list(columns), mask=whole.is_null())


def _unavailable(name: str) -> str:
    return (
        f"the database did not log its unchanged field {name}. Set REPLICA IDENTITY FULL on the table, or set "
        "unavailableValues=null and keep the old value of each field that the column unavailable names"
    )


def _without_placeholders(events: pa.Array) -> tuple[pa.Array, dict[tuple[str, str], pa.Array]]:
    """With a mask for each field that held one."""
    masks = {}

    def cleared(array: pa.Array, side: str | None) -> pa.Array:
        if not pa.types.is_struct(array.type):
            return array
        fields = dict(zip(parts_of(array.type), array.flatten(), strict=True))
        for name, field in fields.items():
            if side is None:
                fields[name] = cleared(field, name) if name in ("before", "after") else field
            elif (mask := _is_placeholder(field)) is not None and mask.true_count:
                masks[side, name] = mask = mask.fill_null(False)
                fields[name] = pc.if_else(mask, pa.nulls(len(field), field.type), field)
        valid = array.is_valid().buffers()[1]
        return pa.Array.from_buffers(array.type, len(array), [valid], children=list(fields.values()))

    return cleared(events, None), masks


def _is_placeholder(field: pa.Array) -> pa.Array | None:
    kind = field.type
    if kind in (pa.string(), pa.binary()):
        stored = field.cast(pa.binary())
        return pc.or_(pc.equal(stored, _PLACEHOLDER), pc.equal(stored, _HSTORE))
    if pa.types.is_struct(kind) and list(parts_of(kind)) == ["value"]:  # Protobuf's box for a nullable value.
        return _is_placeholder(field.flatten()[0])
    if pa.types.is_map(kind):
        return pc.map_lookup(field, _TEXTS[0], "all").is_valid() if kind.key_type == pa.string() else None
    if not pa.types.is_list(kind):
        return None
    # An array of numbers has one for each of its bytes.
    textual = kind.value_type in (pa.string(), pa.binary())
    likely = pc.equal(pc.list_value_length(field), 1 if textual else len(_PLACEHOLDER)).fill_null(False)
    forms = [[_PLACEHOLDER], *([text] for text in _TEXTS), list(_PLACEHOLDER)]
    forms.append([{"token": b"%d" % byte} for byte in _PLACEHOLDER])
    found = pa.array([items in forms for items in field.filter(likely).to_pylist()], pa.bool_())
    return pc.replace_with_mask(likely, likely, found)
