"""The fuzz target for the JSON, Avro and Protobuf kernels. Its first argument chooses one."""

import json
import random
import sys
from array import array

import pyarrow as pa

from spark_kafka_source.formats import columns, kernel, types
from spark_kafka_source.formats.avro import plan as avro
from spark_kafka_source.formats.framing.kernel import Framing, Prefix
from spark_kafka_source.formats.framing.prefixes import Prefixes
from spark_kafka_source.formats.json import plan as json_plan
from spark_kafka_source.formats.protobuf import plan as protobuf
from spark_kafka_source.formats.settings import SchemaText, TimeUnit, WireFormat
from spark_kafka_source.formats.table import format_named
from spark_kafka_source.times import zone
from tests.fuzz.harness import fuzz
from tests.support import formats

WITH_A_GROUP = formats.PROTO_ALONE.replace('syntax = "proto3"', 'edition = "2023"').replace("optional ", "")
WITH_A_GROUP = WITH_A_GROUP.replace(
    "parts = 17;", "parts = 17; repeated Money old = 30 [features.message_encoding = DELIMITED];"
)
KIND = sys.argv.pop(1)
rng = random.Random(1)
SCHEMA = {"json": formats.JSON_SCHEMA, "avro": formats.AVRO_SCHEMA, "protobuf": WITH_A_GROUP}[KIND]
[FORM] = formats.parser_for(KIND, SCHEMA, valueMessage="Order").settings.formats.columns
TYPE = format_named(KIND).arrow_type(FORM)
FEW = types.narrowed(TYPE, [(TYPE.field(0).name,), (TYPE.field(TYPE.num_fields - 1).name,)])  # The rest is skipped.
PREFIX = {"json": Prefix.OPTIONAL, "avro": Prefix.REQUIRED, "protobuf": Prefix.NONE}[KIND]
FRAMING = Framing(PREFIX, Prefixes(WireFormat.CONFLUENT))

if KIND == "json":
    READERS = [json_plan.reader(TYPE, kind, zone("Europe/Paris"), TimeUnit.SECONDS) for kind in (TYPE, FEW)]
    SEEDS = [formats.json_document(rng).encode() for _ in range(40)]
elif KIND == "avro":
    # Id 0 is the reader's own schema. Id 1 has fields to skip, to promote and to rescale. One is recursive.
    extra = formats.avro_record(tree=formats.avro_record("Tree", kids={"type": "map", "values": ["null", "Tree"]}))
    other = SCHEMA | {"fields": [*extra["fields"], {"name": "id", "type": "int"}, *SCHEMA["fields"][1:]]}
    other = json.loads(json.dumps(other).replace('"precision": 30, "scale": 2', '"precision": 64, "scale": 3'))
    WRITERS = [[SchemaText("", json.dumps(each))] for each in (SCHEMA, other)]
    READERS = [
        avro.reader(FORM.schemas, kind, "", lambda number: WRITERS[int(number) % 2], WireFormat.CONFLUENT)
        for kind in (TYPE, FEW)
    ]
    more = {"tree": {"kids": {"a": {"kids": {"b": None}}}}, "id": 1}
    SEEDS = [
        bytes([0, 0, 0, 0, n % 2]) + formats.avro_bytes((SCHEMA, other)[n % 2], formats.avro_value(rng) | more)
        for n in range(40)
    ]
else:
    READERS = [protobuf.reader(FORM.schemas, kind, "Order", "", None) for kind in (TYPE, FEW)]
    SEEDS = [formats.proto_order(rng).SerializeToString() + b"\xf3\1\x08\1\xf4\1" for _ in range(40)]

for each in READERS:
    each.watching = True
if KIND == "json":
    READERS[0].may_be_wrapped = True
    SEEDS += [seed.title() for seed in SEEDS[:5]] + [b'{"I": 1, "payload": {}, "Inner": {"A": "x", "a": null}}']


def read(*values):
    """The last value ends its buffer, where the sanitizer watches."""
    offsets = array("i", [sum(map(len, values[:count])) for count in range(len(values) + 1)])
    for reader in READERS:
        reader.read(memoryview(b"".join(values)), memoryview(offsets), b"\1" * len(values), None, 0, FRAMING)
        assert reader.root.count == len(values)
        getattr(reader, "wrapped", []).clear()
    return [reader.root for reader in READERS]


def one_input(data):
    if KIND == "avro":
        data = data[:1].replace(b"\1", b"\0") + b"\0\0\0" + data[4:]  # Each new id would cost a plan.
    roots = read(data, SEEDS[0], data)
    if len(data) % 16 == 0:  # Converting costs far more than reading.
        for rows, expected in zip(converted(roots), EXPECTED, strict=True):
            rows.validate(full=True)
            assert same(rows[1:2], expected)
            assert same(rows[:1], rows[2:])


def converted(roots):
    return [columns.to_arrow(root, kind) for root, kind in zip(roots, (TYPE, FEW), strict=True)]


def same(first, second):
    return (
        first.equals(second) or pa.array(first).to_string() == pa.array(second).to_string()
    )  # NaN differs from itself.


EXPECTED = converted(read(SEEDS[0]))
fuzz(one_input, SEEDS, kernel)
