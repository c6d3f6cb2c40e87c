"""Records as Kafka Connect and Debezium write them, and what the source makes of them."""

import base64
import json

from .formats import parser_for

PLACEHOLDER = "__debezium_unavailable_value"
UNWRAPPED = {"changeFeed": "", "connectTypes": "true", "columns": "value"}


def rows(values, kind="json", schema=None, sample=None, keys=None, **options):
    options = {"changeFeed": "debezium", "columns": "value, op, before"} | options
    parse = parser_for(kind, schema, [each for each in sample or values if each], **options)
    return [row for batch in parse.batches(values, keys) for row in batch.to_pylist()]


def outcomes(*arguments, **options):
    return [row["error"]["reason"] if row["error"] else row["value"] for row in rows(*arguments, **options)]


def decimal(scale):
    return {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": str(scale)}}


def timed(name):
    return {"type": "int64", "name": f"io.debezium.time.{name}"}


def unscaled(number):
    return base64.b64encode(number.to_bytes(20, signed=True)).decode()


def event(op, after=None, before=None, **columns):
    kinds = {
        name: {"type": kind} if isinstance(kind, str) else kind for name, kind in (columns or {"id": "int32"}).items()
    }
    row = {"type": "struct", "fields": [kind | {"field": name} for name, kind in kinds.items()]}
    fields = [row | {"field": "before"}, row | {"field": "after"}, {"type": "string", "field": "op"}]
    payload = {"before": before, "after": after, "op": op}
    return json.dumps({"schema": {"type": "struct", "fields": fields}, "payload": payload}).encode()


def wrapped(row, **columns):
    """A record that is no change event."""
    fields = [({"type": kind} if isinstance(kind, str) else kind) | {"field": name} for name, kind in columns.items()]
    return json.dumps({"schema": {"type": "struct", "fields": fields}, "payload": row}).encode()


def bare(after, op="c", **more):
    """A change event without a schema."""
    return json.dumps({"op": op, "after": after} | more).encode()


def framed(schema_id, data):
    return b"\0" + schema_id.to_bytes(4) + data
