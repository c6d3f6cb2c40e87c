"""Fits a column to an Avro schema, as a plan for the writing kernel."""

import pyarrow as pa

from .. import fitting
from ..fitting import inside, subject
from ..malformed import BadSchema, Misfit
from ..write_kernel import Part
from . import defaults, schema
from .schema import Node
from .write_kernel import BARE, SIZED, AvroWriter, Kind

_INTEGERS = {"int": 32, "long": 64}
_FLOATS = {"float": pa.float32(), "double": pa.float64()}


def writer(kind: pa.DataType, node: Node, prefix: bytes) -> AvroWriter:
    root = _part(kind, node, "", BARE if prefix and node.is_bare else SIZED)
    return AvroWriter(root, prefix + root.head)


def _part(kind: pa.DataType, node: Node, path: str, sizing: int = SIZED) -> Part:
    if node.kind == "union":
        return _union(kind, node, path)
    if pa.types.is_null(kind) and node.kind == "null":
        part = Part(Kind.RECORD, subject(path))
        part.null = b""
        return part
    if node.kind == "record" and fitting.is_struct(kind):
        return _record(kind, node, path)
    if node.kind == "array" and pa.types.is_list(kind):
        return Part(Kind.ARRAY, subject(path), [_part(kind.value_type, node.parts[0], f"{path}[]")])
    if node.kind == "map" and pa.types.is_map(kind):
        pair = [_part(kind.key_type, Node("string"), f"{path}[key]"), _part(kind.item_type, node.parts[0], f"{path}[]")]
        pair[0].index, pair[1].index = 0, 1
        return Part(Kind.ARRAY, subject(path), [Part(Kind.RECORD, subject(path), pair)])
    if scalar := _scalar(kind, node, subject(path), node.spec["size"] if node.kind == "fixed" else sizing):
        return scalar
    raise fitting.misfit(kind, node.shown, path)


def _scalar(kind: pa.DataType, node: Node, name: str, size: int) -> Part | None:
    """Only where every value of the type has its place, but for microseconds, and the checks of `Part`."""
    if node.kind in _INTEGERS and fitting.is_integer(kind, _INTEGERS[node.kind]):
        return Part(Kind.VARINT, name, size=1)
    if node.time and kind == node.time[0]:
        return Part(Kind.VARINT, name, size=node.time[1])
    if node.kind in _FLOATS and fitting.is_float(kind, (wanted := _FLOATS[node.kind]).bit_width):
        return Part(Kind.FIXED_NUMBER, name, convert=fitting.cast_to(wanted), size=wanted.byte_width)
    if node.kind == "boolean" and pa.types.is_boolean(kind):
        return Part(Kind.FIXED_NUMBER, name, size=1)
    if node.kind == "enum" and pa.types.is_string(kind):
        symbols = node.spec["symbols"]
        return Part(Kind.VARINT, name, convert=fitting.numbered(symbols, range(len(symbols))), size=1)
    if node.scale is not None and pa.types.is_decimal(kind):
        whole = kind.precision - kind.scale
        if kind.scale <= node.scale and whole + node.scale <= min(node.spec["precision"], 38):
            return Part(Kind.DECIMAL, name, convert=fitting.cast_to(pa.decimal128(38, node.scale)), size=size)
    is_bytes = node.kind in ("bytes", "fixed") and pa.types.is_binary(kind) and not node.decimal
    if is_bytes or (node.kind == "string" and pa.types.is_string(kind)):
        return Part(Kind.BYTES, name, size=size)
    return None


def _record(kind: pa.DataType, node: Node, path: str) -> Part:
    children = []
    indexes = fitting.field_indexes(kind, [spec["name"] for spec, _ in node.fields], path)
    for index, (spec, inner) in zip(indexes, node.fields, strict=True):
        name = inside(path, spec["name"])
        if index >= 0:
            child = _part(kind.field(index).type, inner, name)
        else:
            child = Part(Kind.RECORD, subject(name))
            child.null = defaults.encode(inner, spec.get("default"))
            if child.null is None:
                raise Misfit(f"it lacks the field {name}, for which the schema has no valid default")
        child.index = index
        children.append(child)
    return Part(Kind.RECORD, subject(path), children)


def _union(kind: pa.DataType, node: Node, path: str) -> Part:
    null = defaults.encode(node, None)
    members = [f"member{number}" for number in range(len(node.members))]
    if schema.is_struct(node) and pa.types.is_struct(kind) and [field.name for field in kind] == members:
        children = [
            _branch(field.type, node, m, inside(path, field.name)) for field, m in zip(kind, node.members, strict=True)
        ]
        for index, child in enumerate(children):
            child.index, child.null = index, null
        part = Part(Kind.CHOICE, subject(path), children, fitting.at_most_one([range(len(members))], path))
    elif pa.types.is_null(kind) and null is not None:
        part = Part(Kind.RECORD, subject(path))
    else:
        part = _first_fitting(kind, node, path)
    part.null = null
    return part


def _first_fitting(kind: pa.DataType, union: Node, path: str) -> Part:
    """A member of the column's own sort comes before one that it is turned into, or that takes only some values."""

    def is_converted(member: Node) -> bool:
        return member.kind in ("enum", "fixed") or (
            pa.types.is_integer(kind) and (member.kind in _FLOATS or bool(member.time))
        )

    for member in sorted(union.members, key=is_converted):
        try:
            return _branch(kind, union, member, path)
        except BadSchema:
            if len(union.members) == 1:
                raise
    raise fitting.misfit(kind, union.shown, path)


def _branch(kind: pa.DataType, union: Node, member: Node, path: str) -> Part:
    part = _part(kind, member, path)
    part.head = defaults.long(union.parts.index(member))
    return part
