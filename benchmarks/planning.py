"""The driver's time to plan one micro-batch, as partitions multiply."""

import statistics
import time
from contextlib import ExitStack, closing

from spark_kafka_source.testing import LocalKafka
from tests.support.engine import Engine
from tests.support.proxy import Proxy

from .data import Data, fill

TOPIC_PARTITIONS = 1000


def measure(kafka: LocalKafka) -> None:
    print("Planning one micro-batch: latestOffset and partitions, without Spark")
    topics = [Data(TOPIC_PARTITIONS * (20 + n), partitions=TOPIC_PARTITIONS) for n in range(10)]
    for data in topics:
        fill(kafka, data)
    options = {
        "kafka.bootstrap.servers": kafka.bootstrap_servers,
        "startingOffsets": "earliest",
        "maxOffsetsPerTrigger": 1,
    }
    times: dict[int, list[float]] = {1: [], 10: []}
    with ExitStack() as stack:
        subscriptions = {count: {"subscribe": ",".join(data.topic for data in topics[:count])} for count in times}
        engines = {count: stack.enter_context(closing(Engine(options | subscriptions[count]))) for count in times}
        for _ in range(15):
            for count, engine in engines.items():
                began = time.perf_counter()
                end = engine.plan()
                engine.planner.tasks(engine.start, end)
                times[count].append(time.perf_counter() - began)
                engine.start = end
    for count, each in times.items():
        print(f"  {count * TOPIC_PARTITIONS:>6,} partitions {statistics.median(each[5:]) * 1000:>6.0f} ms", flush=True)
    _aligned(kafka, options)


def _aligned(kafka: LocalKafka, options: dict[str, object]) -> None:
    fill(kafka, data := Data(TOPIC_PARTITIONS * 200, partitions=TOPIC_PARTITIONS, per_record_batch=1, hours=24))
    options = options | {"subscribe": data.topic, "maxOffsetsPerTrigger": 12_500}
    with closing(Proxy(kafka.bootstrap_servers)) as proxy:
        results = []
        for servers in kafka.bootstrap_servers, proxy.servers:
            with closing(Engine(options | {"kafka.bootstrap.servers": servers})) as engine:
                for _ in range(12):
                    began, asked = time.perf_counter(), proxy.counts.total()
                    end = engine.plan()
                    engine.planner.tasks(engine.start, end)
                    results.append((time.perf_counter() - began, proxy.counts.total() - asked))
                    engine.start = end
    seconds, trips = statistics.median(each for each, _ in results[2:12]), [each for _, each in results[12:]]
    print(
        f"  {TOPIC_PARTITIONS:>6,} aligned    {seconds * 1000:>6.0f} ms; round trips for each batch: {trips}",
        flush=True,
    )
