"""`spark.read`."""

import json

import pytest
from pyspark.errors import AnalysisException, PythonException

from spark_kafka_source import DataLossError, OptionError
from spark_kafka_source.driver.batch import plan_batch

from .support.topics import Topic, read_ranges, settings_from
from .support.waiting import wait_for


def load(spark, topic, **options):
    return spark.read.format("zkafka").options(**topic.options | options).load()


def values(frame):
    return sorted(int(row.value) for row in frame.collect())


def planned(topic, **options):
    """A function that runs the plan, as each of Spark's actions does."""
    settings = settings_from(topic.options | options)
    tasks = plan_batch(settings)
    return lambda: sorted(int(row["value"]) for task in tasks for row in read_ranges(task, settings))


@pytest.mark.parametrize("options", [{}, {"minPartitions": 6}])
def test_each_action_sees_the_log_as_it_is_then(kafka, spark, options):
    topic = Topic(kafka, 3).write(10, 10)
    frame = load(spark, topic, **options)
    assert values(frame) == list(range(20))
    assert frame.rdd.getNumPartitions() >= options.get("minPartitions", 2)
    topic.write(1, 0, 1).delete_before(2)
    assert values(frame.union(frame)) == sorted(2 * list(range(2, 22)))


def test_only_symbolic_ends_move(kafka):
    topic = Topic(kafka, 2).write(3, 3)
    starts, ends = (json.dumps({topic.name: own}) for own in ({0: -2, 1: 1}, {0: 2, 1: -1}))
    action = planned(topic, startingOffsets=starts, endingOffsets=ends)
    assert action() == [0, 1, 4, 5]
    topic.write(1, 1)
    assert action() == [0, 1, 4, 5, 7]


def test_a_recreated_topic_is_a_loss_only_for_fixed_offsets(topic):
    whole, fixed = planned(topic.write(3)), planned(topic, startingOffsets=json.dumps({topic.name: {0: 1}}))
    topic.recreate().write(5)
    assert whole() == [3, 4, 5, 6, 7]
    with pytest.raises(DataLossError, match=r"offsets from 1 on.*re-created"):
        fixed()


def test_a_topic_deleted_after_planning(topic, warnings):
    strict, tolerant = planned(topic.write(3)), planned(topic, failOnDataLoss=False)
    topic.delete()
    with pytest.raises(DataLossError, match="deleted"):
        strict()
    assert tolerant() == []
    assert topic.name in warnings()


def test_a_start_after_the_end_is_refused_and_equal_ends_read_nothing(topic):
    at = {n: json.dumps({topic.name: {0: n}}) for n in (1, 2, 9)}
    assert planned(topic.write(3), startingOffsets=at[1], endingOffsets=at[1])() == []
    for options in {"startingOffsets": at[2], "endingOffsets": at[1]}, {"startingOffsets": at[9]}:
        with pytest.raises(OptionError, match=f"starts after its end in {topic.name}-0"):
            planned(topic, **options)


def test_max_records_per_partition_splits_a_whole_topic(topic, spark):
    frame = load(spark, topic.write(10), maxRecordsPerPartition=4)
    assert frame.rdd.glom().map(len).collect() == [3, 3, 4]


def test_columns(topic, spark):
    frame = load(spark, topic.write(1, headers=[("h", b"x")]), columns="offset, Value", includeHeaders=True)
    assert [row.asDict(True) for row in frame.collect()] == [
        {"offset": 0, "value": b"0", "headers": [{"key": "h", "value": b"x"}]}
    ]


def test_a_pattern_that_matches_nothing_gives_no_rows(topic, spark):
    options = {"kafka.bootstrap.servers": topic.kafka.bootstrap_servers, "subscribePattern": "^nothing$"}
    assert spark.read.format("zkafka").options(**options).load().collect() == []


def test_limit_reads_little_and_leaves_no_connection(topic, spark, proxy):
    topic.write(40_000, width=1000)
    frame = load(spark, topic, prefetchBytes="2m", **{"kafka.bootstrap.servers": proxy.servers})
    assert len(frame.limit(5).collect()) == 5
    wait_for(lambda: proxy.open_connections == 0)
    assert proxy.fetched_bytes < 30_000_000


def test_a_users_schema_and_a_start_at_latest_are_refused(topic, spark):
    with pytest.raises(AnalysisException, match="fixed schema"):
        spark.read.format("zkafka").schema("a int").options(**topic.options).load().collect()
    with pytest.raises(AnalysisException, match="startingOffsets cannot be latest"):
        load(spark, topic, startingOffsets="latest").collect()


def test_the_operators_denylist_holds(topic, spark):
    with pytest.raises(PythonException, match=r"disallowedOptions forbids the option kafka\.send\.buffer\.bytes"):
        load(spark, topic, **{"kafka.send.buffer.bytes": 1}).collect()


def test_more_than_2_gib_in_one_range_and_column(topic, spark):
    producer = topic.producer(**{"compression.type": "zstd", "compression.level": 1})
    value = bytes(900_000)
    for _ in range(2500):
        producer.produce(topic.name, value)
        while len(producer) > 50:
            producer.poll(0.01)
    assert producer.flush(60) == 0
    assert load(spark, topic).selectExpr("sum(length(value))").first()[0] == 2500 * len(value) > 2**31


def test_an_end_timestamp_that_no_record_has_reached_admits_no_later_one(topic):
    action = planned(topic.write(2, timestamp=1000), endingTimestamp=5000)
    topic.write(1, timestamp=9000)
    assert action() == [0, 1]


def test_an_end_far_past_the_log_is_not_split(topic):
    end = json.dumps({topic.name: {0: 2**63 - 1}})
    assert planned(topic.write(5), endingOffsets=end, maxRecordsPerPartition=2, failOnDataLoss=False)() == [*range(5)]
