"""What holds for every format: bad schemas, bad values and the modes."""

import random

import pytest

from spark_kafka_source import OptionError, RecordError

from ..support import formats
from ..support.formats import avro_bytes, avro_record, parser_for


def reused(levels):
    schema = avro_record("R0", x="int")
    for level in range(1, levels):
        schema = avro_record(f"R{level}", a=schema, b=f"R{level - 1}")
    return schema


@pytest.mark.parametrize(
    ("kind", "schema", "message"),
    [
        ("json", "a INT,", "expected a field's name.* found its end"),
        ("json", '{"type": "struct"}', "as in 'id BIGINT, name STRING'"),
        ("json", "a INT b INT", "a comma or the end, but found 'b'"),
        ("json", "a VARIANT", "docs/formats.md"),
        ("json", "a INT, a INT", "same name"),
        ("json", "a MAP<INT, INT>", "STRING, the only type"),
        ("json", "a DECIMAL(39)", "at most 38"),
        ("json", "a " + "array<" * 100_000, "nested more than 30"),
        ("avro", "a INT", "not JSON"),
        ("avro", "[" * 100_000, "nested too deeply"),
        ("avro", {"type": "record", "name": "A"}, "lacks the attribute 'fields'"),
        ("avro", avro_record(a="Other"), "'Other' without defining it"),
        ("avro", avro_record("Node", next=["null", "Node"]), "Node contains itself"),
        ("avro", reused(25), "more than 10,000 fields"),
        ("protobuf", "message A { strng a = 1; }", "does not compile"),
        ("protobuf", "Order", "neither a .proto file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_schema_is_refused_by_name(kind, schema, message):
    with pytest.raises(OptionError, match=f"Cannot use valueSchema .*{message}"):
        parser_for(kind, schema)


def test_the_modes(warnings):
    values = [b'{"a": 1}', None, b"bad", b'\0\0\0\0\7{"a": 2}', b"worse"]
    with pytest.raises(RecordError, match=r"topic 't' partition 0 at offset 2: the value .* JSON object.*PERMISSIVE"):
        parser_for("json", "a INT", mode="FailFast")(values)
    assert [value for value, _ in parser_for("json", "a INT", mode="dropMalformed")(values)] == [
        {"a": 1},
        None,
        {"a": 2},
    ]
    assert "Dropped 2 records" in warnings()
    assert parser_for("string")([b"", "é".encode(), b"\xff", None]) == [
        ("", None),
        ("é", None),
        (None, "the value does not parse as string: it is not UTF-8 at byte 0"),
        (None, None),
    ]


@pytest.mark.parametrize("kind", ["json", "avro", "protobuf"])
def test_a_damaged_value_spoils_only_itself(kind):
    rng = random.Random(1)
    schema, make = {
        "json": (formats.JSON_SCHEMA, lambda: formats.json_document(rng).encode()),
        "avro": (formats.AVRO_SCHEMA, lambda: avro_bytes(formats.AVRO_SCHEMA, formats.avro_value(rng))),
        "protobuf": (formats.PROTO_ALONE, lambda: formats.proto_order(rng).SerializeToString()),
    }[kind]
    parse = parser_for(kind, schema, valueMessage="Order")
    good = [make() for _ in range(200)]
    cut = [value[: rng.randrange(len(value) or 1)] for value in good]
    rows = parse([value for pair in zip(cut, good, strict=True) for value in pair])
    assert repr(rows[1::2]) == repr(parse(good))
    assert not any(reason for _, reason in rows[1::2])
    assert sum(reason is not None for _, reason in rows[::2]) > 100
