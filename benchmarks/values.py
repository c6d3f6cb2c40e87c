"""Six-field records in each format, their schemas, and the built-in connector's way to parse them."""

import base64
import json
import random

from pyspark.sql import functions as f
from pyspark.sql.avro.functions import from_avro
from pyspark.sql.protobuf.functions import from_protobuf

from tests.support import formats

DDL = "id BIGINT, customer STRING, amount DOUBLE, paid BOOLEAN, note STRING, at TIMESTAMP"
AVRO = formats.avro_record(
    id="long",
    customer="string",
    amount="double",
    paid="boolean",
    note=["null", "string"],
    at=formats.logical("long", "timestamp-millis"),
)
PROTO = """syntax = "proto3"; package shop; import "google/protobuf/timestamp.proto";
message Order {
  int64 id = 1; string customer = 2; double amount = 3; bool paid = 4; optional string note = 5;
  google.protobuf.Timestamp at = 6;
}"""
AVRO_ID, PROTO_ID = 1, 2
WIDE_DDL = ", ".join(field.replace(" ", f"{n or ''} ", 1) for n in range(5) for field in DDL.split(", "))

_SOURCE = "version connector name snapshot db sequence schema table txId lsn xmin".split()  # noqa: SIM905
_ROW = {
    "id": {"type": "int64"},
    "customer": {"type": "string"},
    "amount": {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}},
    "paid": {"type": "boolean"},
    "note": {"type": "string"},
    "at": {"type": "int64", "name": "io.debezium.time.MicroTimestamp"},
}


def _struct(fields):
    return {"type": "struct", "fields": [kind | {"optional": True, "field": name} for name, kind in fields.items()]}


_TEXT = {"type": "string"}
_ENVELOPE = _struct(
    dict.fromkeys(("before", "after"), _struct(_ROW))
    | {"source": _struct(dict.fromkeys(_SOURCE, _TEXT)), "op": _TEXT, "ts_ms": {"type": "int64"}}
)

_SPARSE = {"valueFormat": "json", "valueSchema": f"ARRAY<STRUCT<{', '.join(f'f{n}: INT' for n in range(200))}>>"}
_NULLS = {"type": "array", "items": "null"}
# Small values that parse to large ones, with the options that read them.
UNFOLDING = {
    "sparse-json": (json.dumps([{"f7": 1}] * 100).encode(), _SPARSE),
    "huge-json": (b"[%s]" % b",".join([b"{}"] * 40_000), _SPARSE | {"mode": "PERMISSIVE"}),
    "null-avro": (
        formats.avro_bytes(_NULLS, [None] * 99_000),
        {"valueFormat": "avro", "valueSchema": json.dumps(_NULLS)},
    ),
}


def value(kind: str, rng: random.Random) -> bytes:
    if kind in UNFOLDING:
        return UNFOLDING[kind][0]
    if kind == "wide-json":
        orders = [json.loads(value("json", rng)) for _ in range(5)]
        return json.dumps({f"{k}{n or ''}": v for n, order in enumerate(orders) for k, v in order.items()}).encode()
    if kind == "wrapped-json":
        order = json.loads(value("json", rng))
        row = order | {
            "amount": base64.b64encode(int(order["amount"] * 100).to_bytes(3)).decode(),
            "at": 1_767_225_600 * 10**6,
        }
        event = {"before": None, "after": row, "source": dict.fromkeys(_SOURCE, "shop"), "op": "c", "ts_ms": 1}
        return json.dumps({"schema": _ENVELOPE, "payload": event}, separators=(",", ":")).encode()
    seconds = 1_767_225_600 + rng.randrange(86_400)
    order = {
        "id": rng.randrange(10**9),
        "customer": f"customer-{rng.randrange(10**5)}",
        "amount": round(rng.uniform(1, 500), 2),
        "paid": rng.random() < 0.5,
        "note": rng.choice([None, "leave it at the door"]),
    }
    if kind == "avro":
        return b"\0" + AVRO_ID.to_bytes(4) + formats.avro_bytes(AVRO, order | {"at": seconds * 1000})
    if kind == "protobuf":
        message = formats.compiled(PROTO)[1]("Order")(**order, at={"seconds": seconds})
        return b"\0" + PROTO_ID.to_bytes(4) + b"\0" + message.SerializeToString()
    text = json.dumps(order | {"at": f"2026-01-01T{seconds // 3600 % 24:02}:{seconds % 60:02}:00.123Z"}).encode()
    return text[: len(text) // 2] if kind == "bad-json" and rng.random() < 0.01 else text


def registry_answer(request):
    """It is asked once by each worker, so a stand-in does as well as a real one."""
    if "serialized" in request.path:
        return 200, {"schema": PROTO, "schemaType": "PROTOBUF"}
    return 200, {"schema": json.dumps(AVRO)}


def parsed_by_spark(kind: str):
    if kind == "wrapped-json":  # It leaves the decimal and the time as they were written.
        row = "STRUCT<id: BIGINT, customer: STRING, amount: BINARY, paid: BOOLEAN, note: STRING, at: BIGINT>"
        source = ", ".join(f"{name}: STRING" for name in _SOURCE)
        ddl = f"payload STRUCT<before: {row}, after: {row}, source: STRUCT<{source}>, op: STRING>"
        return f.from_json(f.col("value").cast("string"), ddl)["payload"]
    if kind == "avro":
        return from_avro(f.expr("substring(value, 6)"), json.dumps(AVRO))
    if kind == "protobuf":
        return from_protobuf(
            f.expr("substring(value, 7)"), "shop.Order", binaryDescriptorSet=formats.compiled(PROTO)[0]
        )
    return f.from_json(f.col("value").cast("string"), WIDE_DDL if kind == "wide-json" else DDL)
