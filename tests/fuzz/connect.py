"""The fuzz target for change events that carry Kafka Connect's schema, which drives every conversion."""

from ..support.connect import PLACEHOLDER, bare, decimal, event, timed, unscaled
from ..support.formats import parser_for

DDL = "id INT, cost DECIMAL(12,2), at TIMESTAMP_NTZ, day DATE, mask BINARY, note STRING, live BOOLEAN, xs ARRAY<DOUBLE>"
VARYING = [{"field": "scale", "type": "int32"}, {"field": "value", "type": "bytes"}]
SPELLINGS = {
    "id": [("int32", 1), ("int64", 2**31), (decimal(0), unscaled(42))],
    "cost": [
        (decimal(2), unscaled(1999)),
        ("string", "12.50"),
        (
            {"type": "struct", "name": "io.debezium.data.VariableScaleDecimal", "fields": VARYING},
            {"scale": 1, "value": unscaled(25)},
        ),
    ],
    "at": [(timed("MicroTimestamp"), 1767225600000000), (timed("NanoTimestamp"), 2**63 - 1), (timed("Timestamp"), 0)],
    "day": [({"type": "int32", "name": "io.debezium.time.Date", "default": 1}, 20454)],
    "mask": [
        ("bytes", "AP8="),
        ({"type": "bytes", "name": "io.debezium.data.Bits", "parameters": {"length": "12"}}, "vAo="),
    ],
    "note": [
        ({"type": "string", "optional": True, "default": "none"}, "text"),
        ("string", PLACEHOLDER),
        (timed("MicroTime"), 1),
    ],
    "live": [("boolean", True), ("int16", 1)],
    "xs": [({"type": "array", "items": {"type": "double"}}, [0.5]), ({"type": "array", "items": decimal(1)}, ["GQ=="])],
}


def spelled(row=None):
    """An update, in which each column has its first spelling unless `row` gives another."""
    row = {name: each[0] for name, each in SPELLINGS.items()} | (row or {})
    values = {name: value for name, (_, value) in row.items()}
    return event("u", values, values, **{name: kind for name, (kind, _) in row.items()})


def target():
    good = spelled()
    parse = parser_for("json", DDL, [good], changeFeed="debezium", newFields="ignore", columns="value, op, before")
    [expected] = parse([good])
    assert expected[1] is None

    def one_input(data):
        *before, last = parse([data, good])
        assert last == expected
        assert len(before) <= 1

    seeds = [spelled({name: each}) for name, spellings in SPELLINGS.items() for each in spellings]
    return one_input, [*seeds, bare({"id": 1, "cost": "12.50", "live": 1}), bare('{"id": {"$numberLong": "7"}}')]
