"""What Kafka Connect's JsonConverter writes: {"schema": ..., "payload": ...}, or the payload alone."""

import json
import re
from collections.abc import Hashable, Iterator
from typing import Any

import pyarrow as pa

from .. import types
from ..base import Decoded, Decoder
from ..columns import KernelDecoder
from ..connect import shapes
from ..connect.shapes import ITEM, Meaning, Shape
from ..connect.writers import Paths, Writers
from ..framing.kernel import Framing, Prefix
from ..framing.prefixes import Prefixes
from ..malformed import BadSchema, Malformed
from ..settings import NewFields
from . import new_fields, plan

_PLAIN = {
    "boolean": pa.bool_(),
    "string": pa.string(),
    "bytes": pa.binary(),
    "float": pa.float32(),
    "double": pa.float64(),
    **{f"int{bits}": pa.type_for_alias(f"int{bits}") for bits in (8, 16, 32, 64)},
}
_MAY_BE_WRAPPED = re.compile(rb'\s*\{\s*"(schema|payload)"')
_MEMBER = re.compile(r'\s*[{,]\s*"(schema|payload)"\s*:\s*')
_PAYLOAD = b'{"payload":'  # Each decoder reads such a document, since a key's payload need not be an object.
_MOST_REMEMBERED = 16


class JsonWriters(Writers):
    """A writer is the text of a record's schema, or None."""

    _known: tuple[tuple[bytes, str | None], ...] = ()  # What comes before the payload, in the latest schemas' records.

    def open(self, value: bytes, header: bytes | None) -> tuple[Hashable, bytes]:
        for prefix, schema in self._known:
            if value.startswith(prefix):
                return schema, _PAYLOAD + value[len(prefix) :]
        if value[:1] in (b"\0", b"\1"):
            value = Framing(Prefix.OPTIONAL, Prefixes(self._context.wire)).payload(value)
        if not _MAY_BE_WRAPPED.match(value) or len(spans := _members(text := value.decode("latin-1"))) < 2:
            return None, _PAYLOAD + value + b"}"
        written = value[spans["schema"]].decode(errors="replace")
        schema = None if written in ("null", "{}") else written
        if schema and not (schema.startswith("{") and '"type"' in schema):
            return None, _PAYLOAD + value + b"}"  # These are two columns of a table.
        if spans["schema"].start < spans["payload"].start and text[spans["payload"].stop :].strip() == "}":
            self._known = ((value[: spans["payload"].start], schema), *self._known[:_MOST_REMEMBERED])
        return schema, _PAYLOAD + value[spans["payload"]] + b"}"

    def is_wrapped(self, value: bytes) -> bool:
        try:
            writer, rest = self.open(value, None)
        except Malformed:
            return False
        # Otherwise the whole document is the payload.
        return writer is not None or not value.endswith(rest[len(_PAYLOAD) : -1])

    def latest(self) -> tuple[Hashable, bytes, bytes] | None:
        return (self._known[0][1], self._known[0][0], _PAYLOAD) if self._known else None

    def shape(self, writer: Hashable, wanted: pa.DataType | None) -> Shape:
        if not isinstance(writer, str):
            if wanted is None:
                raise BadSchema("its records do not carry their schema")
            return _declared(wanted)
        try:
            return _shape(json.loads(writer), types.Budget(), 0)
        except (BadSchema, KeyError, TypeError, AttributeError, ValueError):
            raise Malformed("its schema is not one of Kafka Connect's, or is too large") from None

    def decoder(self, writer: Hashable, shape: Shape, needed: Paths) -> Decoder:
        whole = pa.struct([("payload", shape.stored)])
        kind = types.narrowed(whole, [("payload", *path) for path in needed])
        reader = plan.reader(whole, kind, self._context.zone, self._context.time_unit)
        finder = None
        if writer is None and self._column.policy is not NewFields.IGNORE:
            rows = [("payload", name) for name in self._context.row_fields]
            finder = new_fields.finder(self._column.name, whole, bytes, rows if rows else [("payload",)])
        return _Payloads(self._column.name, kind, reader, Framing(Prefix.NONE, Prefixes(self._context.wire)), finder)


class _Payloads(KernelDecoder):
    def decode(self, records: pa.RecordBatch) -> Iterator[Decoded]:
        for values, problems, extras in super().decode(records):
            # A byte's place would be one in the document that was made for the kernel.
            told = {row: re.sub(r"(?<=field )payload\.| at byte \d+$", "", text) for row, text in problems.items()}
            yield Decoded(values.flatten()[0], told, extras)


def _members(text: str) -> dict[str, slice]:
    """Where the wrapper's two values lie. Empty if the document has anything else."""
    spans, at = {}, 0
    try:
        while found := _MEMBER.match(text, at):
            at = json.JSONDecoder().raw_decode(text, found.end())[1]
            spans[found[1]] = slice(found.end(), at)
    except (ValueError, RecursionError):
        raise Malformed("it is not valid JSON") from None
    return spans if text[at:].strip() == "}" else {}


def _shape(schema: Any, budget: types.Budget, depth: int) -> Shape:
    budget.spend(depth)
    kind, name = schema["type"], schema.get("name")
    if kind == "struct":
        plain = shapes.struct_of((each["field"], _shape(each, budget, depth + 1)) for each in schema["fields"])
    elif kind == "array":
        item = _shape(schema["items"], budget, depth + 1)
        plain = Shape(types.array_of(item.stored), parts={ITEM: item})
    elif kind == "map" and schema["keys"]["type"] == "string":
        item = _shape(schema["values"], budget, depth + 1)
        plain = Shape(pa.map_(pa.string(), item.stored), parts={ITEM: item})
    elif name == "org.apache.kafka.connect.data.Decimal":
        plain = Shape(plan.TOKEN)  # Base64, or a number under decimal.format=NUMERIC.
    else:
        plain = Shape(pa.string() if kind == "map" else _PLAIN[kind])  # Any other map is an array of pairs.
    return shapes.named(plain, name, schema.get("parameters") or {})


def _declared(kind: pa.DataType) -> Shape:
    if pa.types.is_temporal(kind) or pa.types.is_decimal(kind):
        return Shape(plan.TOKEN, Meaning.DECLARED)
    if not (parts := {name: _declared(part) for name, part in shapes.parts_of(kind).items()}):
        return Shape(kind)
    return Shape(shapes.rebuilt(kind, {name: part.stored for name, part in parts.items()}), parts=parts)
