"""Checkpoints that releases wrote go on in a real Spark, with no gap and no duplicate."""

import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from kafka import OffsetAndMetadata, TopicPartition

from spark_kafka_source import drain, when_active
from spark_kafka_source.client.cluster import Cluster
from spark_kafka_source.retry import Deadline

from ..support.topics import Topic, settings_from
from ..support.waiting import wait_for

FROZEN = sorted(file.parent for file in Path(__file__).parent.glob("*/*/state.json"))


def restore(kafka, frozen, checkpoint):
    """Put Kafka back as the query left it. Only the topic's id cannot be, so the checkpoint gets the new one."""
    state = json.loads((frozen / "state.json").read_text())
    topic = Topic(kafka, len(state["partitions"]), name=state["options"]["subscribe"])
    topic.write(*map(len, state["partitions"]))
    if group := state["options"].get("kafka.group.id"):
        topic.committed(group)  # Waits until the coordinator is ready.
        offsets = {
            TopicPartition(topic.name, int(n)): OffsetAndMetadata(*at, -1) for n, at in state["committed"].items()
        }
        assert not any(error.errno for error in kafka.admin.alter_group_offsets(group, offsets).values())
    with closing(Cluster(settings_from(topic.options).connection)) as cluster:
        topic_id = cluster.describe([topic.name], Deadline(30))[topic.name].id
    for file in (shutil.copytree(frozen / "checkpoint", checkpoint) / "offsets").iterdir():
        file.write_text(re.sub(f"(?<=@id:{topic.name}:).{{22}}", topic_id, file.read_text()))
    return state, topic


def test_each_kind_of_query_is_frozen():
    assert {each.name for each in FROZEN if each.parent.name == "1c1d60d"} == {"plain", "member", "failover"}


@pytest.mark.parametrize("frozen", FROZEN, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_it_replays_its_unfinished_batch_and_goes_on(kafka, spark, tmp_path, frozen):
    checkpoint, batches = tmp_path / "checkpoint", {}
    state, topic = restore(kafka, frozen, checkpoint)
    topic.write(1, 1)

    def sink(frame, batch_id):
        batches[batch_id] = [int(row.value) for row in frame.collect()]

    def written():
        return sorted(state["written"] + [value for values in batches.copy().values() for value in values])

    records = spark.readStream.format("zkafka").options(**topic.options | state["options"]).load()
    writer = records.writeStream.foreachBatch(when_active(sink, checkpoint) if frozen.name == "failover" else sink)
    query = writer.start(checkpointLocation=str(checkpoint))
    try:
        wait_for(lambda: len(written()) >= topic.written or not query.isActive, state=written)
        drain(query)
    finally:
        query.stop()
    assert (min(batches), len(batches[2])) == (2, 4)
    assert written() == list(range(topic.written))
    if group := state["options"].get("kafka.group.id"):
        stored = kafka.admin.list_group_offsets(group)[group]
        assert {str(tp.partition): [at.offset, at.metadata] for tp, at in stored.items()} == {
            number: [7, metadata] for number, (_, metadata) in state["committed"].items()
        }
    topic.delete()  # Another release's query has the same names.
