import random

import pytest

from spark_kafka_source import RecordError

from ..support import formats
from ..support.formats import parser_for


def test_protobuf_imports(evolve):
    imports = 'import "google/type/date.proto"; import "google/protobuf/empty.proto";'
    text = f'syntax = "proto3"; {imports} message A {{ google.type.Date d = 1; google.protobuf.Empty e = 2; }}'
    expected = {"d": {"year": 0, "month": 1, "day": 0}}
    assert evolve("protobuf", text, (text, b"\0\x0a\x02\x10\x01\x12\x00")) == [(expected, None)]
    with pytest.raises(RecordError, match="does not compile"):
        evolve("protobuf", text, (text.replace("google/type", "missing"), b"\0"))


def test_protobuf_fields_merge_as_the_library_merges_them():
    rng = random.Random(1)
    parse = parser_for("protobuf", formats.PROTO_ALONE, valueMessage="Order")
    order, joined, merged = formats.compiled()[1]("Order"), [], []
    for _ in range(50):
        first, second = formats.proto_order(rng), formats.proto_order(rng)
        for name in "named", "states", "at", "took":
            second.ClearField(name)
        joined.append(first.SerializeToString() + second.SerializeToString())
        merged.append(order.FromString(joined[-1]).SerializeToString())
    rows = parse(joined)
    assert rows == parse(merged)
    assert not any(reason for _, reason in rows)


def test_protobuf_evolves_by_field_number(evolve):
    def proto(fields, name="A"):
        return f'syntax = "proto3"; message {name} {{ {fields} }}'

    reader = proto("int64 id = 1; string added = 2; E e = 3; A next = 4; enum E { X = 0; }")
    rows = evolve(
        "protobuf",
        reader,
        (
            proto("sint32 renamed = 1; E e = 3; A next = 4; bool more = 9; enum E { X = 0; Y = 1; }"),
            b"\0\x08\x01\x18\x01\x22\x02\x08\x02\x48\x01",
        ),
        (proto("string id = 1;"), b"\0"),
        (proto("int64 id = 1;", "B"), b"\0"),
        (reader, b"\x02\x0a"),
        (reader, b"\0\x0a\x00"),
    )
    assert rows[0] == ({"id": -1, "added": "", "e": "Y", "next": b"\x08\x02"}, None)
    reasons = ["another type than the reader's A.id", "it is a B.*see valueMessage", "no message at", "not encoded as"]
    for (_, reason), expected in zip(rows[1:], reasons, strict=True):
        assert all(part in reason for part in expected.split(".*"))


def test_proto2_has_nulls_and_its_own_defaults():
    schema = "message A { optional int32 a = 1; optional float b = 2 [default = 1.5]; optional fixed32 c = 3; }"
    assert parser_for("protobuf", schema)([b"\x1d\xff\xff\xff\xff"]) == [({"a": None, "b": 1.5, "c": 2**32 - 1}, None)]
