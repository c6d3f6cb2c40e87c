import pyarrow as pa
import pytest

from spark_kafka_source import OptionError
from spark_kafka_source.options.sink import parse
from spark_kafka_source.options.source import parse as parse_source

from ..support.sinks import writer_for

BASE = {"kafka.bootstrap.servers": "a:1", "topic": "t"}


def parsed(options):
    return parse(BASE | options, ["value"])


def test_letter_case_spaces_and_librdkafkas_names_change_nothing():
    typed = {"TOPIC": " t\n", "Kafka.Acks": "ALL ", "kafka.compression.codec": " ZSTD", "kafka.batch.size": "64 KB"}
    assert parsed(typed) == parsed({"kafka.acks": "-1", "kafka.compression.type": "zstd", "kafka.batch.size": "65536"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kafka.value.serializer": "x"}, "no Java serializer runs"),
        ({"kafka.partitioner.class": "x"}, "give a partition column"),
        ({"kafka.acks": "1", "kafka.enable.idempotence": "true"}, "needs kafka.acks=all"),
        ({"kafka.acks": "2"}, "one of all, -1, 1, 0"),
        ({"topic": "a,b"}, "one topic's name"),
        ({"batchId": "1"}, "Set kafka.transactional.id too"),
        ({"topics": "a"}, "Did you mean topic"),
        ({"acks": "1"}, "Did you mean kafka.acks"),
        ({"compression": "zstd"}, "Did you mean kafka.compression.type"),
        ({"includeTimestamps": "true"}, "Did you mean includeTimestamp"),
        ({"valueFormat": "avro", "valueSubject": "s"}, "need schemaRegistry.url"),
        (
            {"valueFormat": "avro", "schemaRegistry.url": "http://r", "schemaRegistry.wireFormat": "apicurio"},
            "only Confluent's",
        ),
    ],
)
def test_refusals(options, message):
    with pytest.raises(OptionError, match=message):
        parsed(options)


def test_each_side_ignores_the_others_options_with_a_word(warnings):
    reading = {"subscribe": "a", "kafka.group.id": "g", "kafka.auto.offset.reset": "earliest", "mode": "permissive"}
    assert parsed(reading | {"checkpointLocation": "/c", "queryName": "q"}).producer == parsed({}).producer
    parse_source(BASE | {"subscribe": "a", "kafka.acks": "1", "kafka.max.request.size": "5"})
    assert [line.partition(": ")[2] for line in warnings().splitlines()] == [
        "subscribe, kafka.group.id, kafka.auto.offset.reset, mode",
        "topic, kafka.acks, kafka.max.request.size",
    ]


def test_a_services_file_gives_its_producer_settings_but_not_its_transactional_id(tmp_path, warnings):
    file = tmp_path / "client.properties"
    file.write_text("acks=1\r\nlinger.ms = 20\r\ntransactional.id=theirs\r\nvalue.serializer=x\r\ngroup.id=g\r\n")
    producer = parsed({"configFile": str(file)}).producer
    assert (producer.all_replicas, producer.idempotent, producer.linger) == (False, False, 0.02)
    assert "transactional.id, value.serializer, group.id" in warnings()


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"Value": pa.string()}, {}, "no column value, only Value"),
        ({"value": pa.string()}, {"topic": None}, "no column topic.* Set the option topic"),
        ({"value": pa.string()}, {"includeTimestamp": "true"}, "no column timestamp"),
        ({"value": pa.struct([("a", pa.int32())])}, {}, "value is struct<a:int>, .* or set valueFormat"),
        ({"value": pa.null()}, {}, "value is void"),
        ({"value": pa.string(), "key": pa.int64()}, {}, "key is bigint, and must be string or binary"),
        ({"value": pa.string(), "topic": pa.binary()}, {"topic": None}, "topic is binary"),
        ({"value": pa.string(), "partition": pa.int64()}, {}, "partition is bigint, and must be int"),
        ({"value": pa.string(), "headers": pa.map_(pa.string(), pa.binary())}, {}, "headers is map"),
        ({"value": pa.string(), "timestamp": pa.int64()}, {"includeTimestamp": "true"}, "timestamp is bigint"),
    ],
)
def test_a_missing_or_mistyped_column(columns, options, message):
    with pytest.raises(OptionError, match=message):
        writer_for({name: text for name, text in (BASE | options).items() if text}, pa.schema(columns))


def test_a_column_that_differs_only_in_letter_case_is_refused():
    schema = pa.schema({"value": pa.string(), "Key": pa.string(), "topic": pa.int8(), "timestamp": pa.int8()})
    with pytest.raises(OptionError, match="The column 'Key' would not be written"):
        writer_for(BASE, schema)
    assert writer_for(BASE, schema.remove(1))
