"""The driver's time to plan one micro-batch, as partitions multiply."""

import json
import statistics
import time
from contextlib import closing

from spark_kafka_source.testing import LocalKafka
from tests.support.topics import Engine

from .data import Data, fill

TOPIC_PARTITIONS = 1000


def measure(kafka: LocalKafka) -> None:
    print("Planning one micro-batch: latestOffset and partitions, without Spark")
    topics = [Data(TOPIC_PARTITIONS * (20 + n), partitions=TOPIC_PARTITIONS) for n in range(10)]
    for data in topics:
        fill(kafka, data)
    for count in 1, 10:
        options = {
            "kafka.bootstrap.servers": kafka.bootstrap_servers,
            "subscribe": ",".join(data.topic for data in topics[:count]),
            "startingOffsets": "earliest",
            "maxOffsetsPerTrigger": 1,
        }
        times = []
        with closing(Engine(options)) as engine:
            for _ in range(15):
                began = time.perf_counter()
                end = engine.plan()
                engine.planner.tasks(engine.start, json.loads(json.dumps(end)))
                times.append(time.perf_counter() - began)
                engine.start = end
        print(f"  {count * TOPIC_PARTITIONS:>6,} partitions {statistics.median(times[5:]) * 1000:>6.0f} ms", flush=True)
