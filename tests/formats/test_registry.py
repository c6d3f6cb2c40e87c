"""A real registry, also behind TLS and authentication."""

import json
import urllib.error
import urllib.request
from contextlib import closing

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroSerializer

from spark_kafka_source import AuthenticationError, ClusterError, OptionError

from ..support import formats
from ..support.apicurio import serialized
from ..support.certificates import Identity
from ..support.formats import avro_record, parser_for
from ..support.topics import unique
from ..support.web import Web

URL = "schemaRegistry.url"


def test_protobuf_as_text_with_a_reference_and_a_nested_message(registry):
    subject, common = unique("subject"), unique("common")
    registry.register_schema(common, Schema(formats.PROTO_COMMON, "PROTOBUF"))
    schema = Schema(formats.PROTO, "PROTOBUF", [SchemaReference("common.proto", common, 1)])
    frame = b"\0" + registry.register_schema(subject, schema).to_bytes(4)
    parse = parser_for("protobuf", valueSubject=subject, valueMessage="shop.Refund.Reason", **{URL: registry.url})
    good, other = parse([frame + b"\x04\x00\x00\x0a\x02hi", frame + b"\0"])
    assert good == ({"text": "hi"}, None)
    assert "it is a shop.Refund, and the reader's message is shop.Refund.Reason" in other[1]


def test_an_avro_schema_with_a_reference(registry):
    name, point = unique("topic"), unique("point")
    registry.register_schema(point, Schema(json.dumps(avro_record("geo.Point", x="int"))))
    schema = Schema(json.dumps(avro_record(at="geo.Point")), "AVRO", [SchemaReference("geo.Point", point, 1)])
    values = serialized(AvroSerializer(registry, schema), name, [{"at": {"x": 4}}])
    options = {"subscribe": name, URL: registry.url + "/"}
    rows = parser_for("avro", **options)([*values, b"\0\x7f\0\0\0", b"text"])
    assert rows[0] == ({"at": {"x": 4}}, None)
    assert "has no /schemas/ids/2130706432" in rows[1][1]
    assert "does not start with the zero byte" in rows[2][1]
    with pytest.raises(OptionError, match=f"has no /subjects/{name}-value/versions/2"):
        parser_for("avro", valueSchemaVersion=2, **options)
    with pytest.raises(OptionError, match="it is a AVRO schema, and not PROTOBUF"):
        parser_for("protobuf", **options)


@pytest.fixture
def gate(registry, tmp_path):
    """TLS and authentication before the real registry. `gate.failures` are answered first."""

    def answer(request):
        if web.failures:
            return web.failures.pop(0), {}
        if request.headers["Authorization"] not in ("Basic bWU6bWFya2Vy", "Bearer marker"):
            return 401, {}
        with urllib.request.urlopen(registry.url + request.path) as reply:
            return 200, reply.read()

    authority = Identity("authority")
    with closing(Web(answer, Identity("registry", authority).pem(tmp_path / "web.pem"))) as web:
        web.failures, name, schema = [], unique("topic"), avro_record(id="int")
        web.values = serialized(AvroSerializer(registry, json.dumps(schema)), name, [{"id": 1}])
        web.options = {"subscribe": name, URL: web.url, "kafkaConsumer.pollTimeoutMs": "1s"}
        web.options["schemaRegistry.ssl.truststore.certificates"] = authority.certificate_pem
        yield web


def test_registry_credentials(gate, tmp_path):
    (tmp_path / "file").write_text(f"schema.registry.url={gate.url}\nbasic.auth.user.info=me:marker")
    for options in [
        {"schemaRegistry.basic.auth.user.info": "me:marker"},
        {"schemaRegistry.bearer.auth.token": "marker"},
        {URL: f"http://me:marker@127.0.0.1:1, {gate.url}"},
        {"configFile": tmp_path / "file"},
    ]:
        parse = parser_for("avro", **gate.options | options)
        assert parse(gate.values) == [({"id": 1}, None)]
        assert "marker" not in repr(parse.settings)
    with pytest.raises(AuthenticationError, match=r"HTTP status 401.*user.info"):
        parser_for("avro", **gate.options)
    with pytest.raises(AuthenticationError, match=r"not trusted.*schemaRegistry.ssl.truststore"):
        parser_for("avro", **gate.options | {"schemaRegistry.ssl.truststore.certificates": ""})


def test_an_outage_is_retried_and_never_makes_a_bad_record(gate):
    parse = parser_for("avro", mode="dropmalformed", **gate.options | {"schemaRegistry.bearer.auth.token": "marker"})
    for failures, message in (
        ([503] * 100, "within 1 s.* 503"),
        ([200] * 100, "other than a schema"),
        ([404], "HTTP status 404"),
        ([403], "refused"),
    ):
        gate.failures = failures
        with pytest.raises(ClusterError, match=message):
            parse(gate.values)
    gate.failures = [500, 429]
    assert parse(gate.values) == [({"id": 1}, None)]
    gate.failures = [503] * 100
    assert parse(gate.values) == [({"id": 1}, None)]  # The worker has it by now.
