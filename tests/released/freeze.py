"""Adds a release's folder. Run it with that release installed: python tests/released/freeze.py FOLDER."""

import argparse
import dataclasses
import inspect
import json
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from importlib import import_module, metadata
from pathlib import Path

from pyspark.errors import StreamingQueryException
from pyspark.sql import SparkSession

from spark_kafka_source import when_active
from spark_kafka_source.cli.main import _parser
from spark_kafka_source.options.table import ALIASES, HARMLESS, OPTIONS, SINK_OPTIONS
from spark_kafka_source.testing import LocalKafka

PUBLIC_MODULES = ("spark_kafka_source", "spark_kafka_source.testing", "pyspark_zkafka")
PARTITIONS = [list(range(6)), list(range(6, 12))]  # The values in each topic.
# Each query reads four records a batch. Its sink fails in the third batch, which stays unfinished.
QUERIES = {
    "plain": {"startingOffsets": "earliest"},
    "member": {"kafka.group.id": "released-member", "groupMode": "member"},
    "failover": {"kafka.group.id": "released-failover", "groupMode": "failover"},
}
SINK = "released-sink"  # The name of an exactly-once sink, and of the topic that it writes.


def parameters(function):
    return [
        {"name": each.name, "kind": each.kind.name} | ({} if each.default is each.empty else {"default": each.default})
        for each in inspect.signature(function).parameters.values()
    ]


def described(value):
    if inspect.isfunction(value):
        return {"parameters": parameters(value)}
    if not inspect.isclass(value):
        return {}
    ours = [base for base in value.__mro__ if base.__module__.startswith("spark_kafka_source")]
    names = {name for base in ours for name in vars(base) if name == "__init__" or not name.startswith("_")}
    members = {name: described(getattr(value, name)) for name in sorted(names)}
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    bases = [base.__name__ for base in ours if issubclass(base, Exception)]
    return {"bases": bases, "members": members | {field.name: {} for field in fields}}


def flags(parser):
    found = {}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            found |= {name: flags(command) for name, command in action.choices.items()}
        else:
            shape = {"values": action.nargs, "required": action.required, "alone": action.const}
            found |= dict.fromkeys(action.option_strings or [action.metavar], shape)
    return found


def choices(option):
    """The keywords that its error lists."""
    try:
        option.parse("\0")
    except ValueError as expected:
        if str(expected).startswith("one of "):
            return str(expected).removeprefix("one of ").split(", ")
    return []


def table(options):
    return {name: {"default": each.default, "choices": choices(each)} for name, each in options.items()}


def surface():
    """All that a user's program can name."""
    modules = map(import_module, PUBLIC_MODULES)
    return {
        "names": {m.__name__: {name: described(getattr(m, name)) for name in m.__all__} for m in modules},
        "options": table(OPTIONS),
        "sink options": table(SINK_OPTIONS),
        "aliases": ALIASES,
        "ignored": sorted(HARMLESS),
        "scripts": [each.name for each in metadata.distribution("zkafka").entry_points],
        "command": flags(_parser()),
    }


def write_checkpoint(spark, kafka, name, options, folder):
    written = []

    def sink(frame, batch_id):
        assert batch_id < 2
        written.extend(int(row.value) for row in frame.collect())

    state = run_until_it_fails(spark, kafka, name, options, sink, folder) | {"written": sorted(written)}
    (folder / "state.json").write_text(json.dumps(state) + "\n")


def write_sink_state(spark, kafka, folder):
    """The sink has committed the third batch, and Spark has not."""
    options = {"kafka.bootstrap.servers": kafka.bootstrap_servers, "topic": SINK, "kafka.transactional.id": SINK}

    def sink(frame, batch_id):
        frame.select("value").write.format("zkafka").options(**options).mode("append").save()
        assert batch_id < 2

    kafka.create_topic(SINK)
    state = run_until_it_fails(spark, kafka, "exactly-once", QUERIES["plain"], sink, folder)
    state["written"] = sorted(int(each.value) for each in kafka.consume(SINK))
    state["records"] = [[each.key.decode(), each.value.decode()] for each in kafka.consume(f"{SINK}.zkafka-state")]
    (folder / "sink.json").write_text(json.dumps(state) + "\n")


def run_until_it_fails(spark, kafka, name, options, sink, folder):
    """Copies the query's checkpoint, and returns what else it takes to go on from there."""
    topic = f"released-{name}"
    kafka.create_topic(topic, len(PARTITIONS))
    for partition, values in enumerate(PARTITIONS):
        kafka.produce(topic, map(str, values), partition=partition)
    options = options | {"subscribe": topic, "maxOffsetsPerTrigger": 4}
    records = spark.readStream.format("zkafka").option("kafka.bootstrap.servers", kafka.bootstrap_servers)
    with tempfile.TemporaryDirectory() as checkpoint:
        function = when_active(sink, checkpoint) if name == "failover" else sink
        writer = records.options(**options).load().writeStream.foreachBatch(function)
        with suppress(StreamingQueryException):
            writer.start(checkpointLocation=checkpoint).awaitTermination()
        shutil.copytree(checkpoint, folder / "checkpoint", ignore=shutil.ignore_patterns("*.crc"))
    group = options.get("kafka.group.id")
    stored = kafka.admin.list_group_offsets(group)[group] if group else {}
    committed = {tp.partition: [each.offset, each.metadata] for tp, each in sorted(stored.items())}
    return {"options": options, "partitions": PARTITIONS, "committed": committed}


def freeze(folder):
    folder.mkdir()
    (folder / "surface.json").write_text(json.dumps(surface(), indent=1) + "\n")
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    with LocalKafka() as kafka, SparkSession.builder.config("spark.ui.enabled", "false").getOrCreate() as spark:
        for name, options in QUERIES.items():
            write_checkpoint(spark, kafka, name, options, folder / name)
        write_sink_state(spark, kafka, folder / "exactly-once")


if __name__ == "__main__":
    freeze(Path(sys.argv[1]))
