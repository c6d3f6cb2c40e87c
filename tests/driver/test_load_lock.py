"""One `load()` with a group, read twice at once."""

import pytest
from pyspark.errors import StreamingQueryException

from ..support.members import member_options
from ..support.waiting import wait_for


def test_a_second_sink_on_one_load_is_refused(topic, group, spark, tmp_path):
    writer = spark.readStream.format("zkafka").options(**member_options(topic, group)).load().writeStream.format("noop")
    first = writer.start(checkpointLocation=str(tmp_path / "a"))
    wait_for(lambda: first.lastProgress)
    with pytest.raises(StreamingQueryException, match=r"by two queries, but group .* can follow only one reader"):
        writer.start(checkpointLocation=str(tmp_path / "b")).awaitTermination(60)
    first.stop()


def test_two_sinks_on_one_load_are_warned_of_and_a_restart_is_not(topic, spark, group, tmp_path):
    records = spark.readStream.format("zkafka").options(**topic.options, **{"kafka.group.id": group}).load()

    def start(name):
        query = records.writeStream.format("noop").start(checkpointLocation=str(tmp_path / name))
        return query, "read twice at once" in wait_for(lambda: query.lastProgress).json

    first, _ = start("a")
    first.stop()
    (second, second_warned), (third, third_warned) = start("b"), start("c")
    second.stop(), third.stop()
    assert (second_warned, third_warned) == (False, True)


def test_a_self_join_is_told_what_it_is(topic, spark, group, tmp_path):
    options = topic.write(3).options | {"kafka.group.id": group, "startingOffsets": "earliest"}
    records = spark.readStream.format("zkafka").options(**options).load().select("offset")
    writer = records.join(records, "offset").writeStream.format("memory").queryName("self_join")
    query = writer.trigger(availableNow=True).start(checkpointLocation=str(tmp_path))
    assert query.awaitTermination(120)
    assert sorted(spark.table("self_join").collect()) == [(0,), (1,), (2,)]
    assert "read twice at once, by a self-join" in query.lastProgress.json
