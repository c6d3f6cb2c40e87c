"""Fills topics quickly, by sending a few prepared produce requests again and again."""

import itertools
import random
import socket
import time
import zlib
from dataclasses import dataclass

import google_crc32c
from kafka.protocol.producer import ProduceRequest

from spark_kafka_source.testing import LocalKafka
from tests.support.batches import Record, batch
from tests.support.waiting import wait_for

from . import values

JAVA_BATCH_BYTES = 16 << 10  # The Java producer's default batch.size.
KEY_BYTES = 8


@dataclass(frozen=True)
class Data:
    records: int
    value_bytes: int = 100
    partitions: int = 8
    compression: str = "none"
    per_record_batch: int | None = None
    format: str | None = None  # Of the values, if they are not words.
    hours: int = 0  # The records' times are spread over this many, up to now.
    words: int = 500  # Values are words from a vocabulary. This many compress about as well as JSON does.

    @property
    def topic(self) -> str:
        """About as long as real names, since every row carries it."""
        return f"events-{zlib.crc32(repr(self).encode()):08x}"


def _at(payload: bytes, millis: int) -> bytes:
    """The same record batch, with another first and last time."""
    checked = payload[21:27] + millis.to_bytes(8) * 2 + payload[43:]
    return payload[:17] + google_crc32c.value(checked).to_bytes(4) + checked


def fill(kafka: LocalKafka, data: Data) -> None:
    rng = random.Random(1)
    words = [rng.randbytes(rng.randint(2, 6)).hex().encode() for _ in range(data.words)]
    per_batch = data.per_record_batch or max(1, JAVA_BATCH_BYTES // (data.value_bytes + KEY_BYTES + 8))
    whole, rest = divmod(data.records // data.partitions, per_batch)

    now = int(time.time() * 1000)

    def value() -> bytes:
        if data.format:
            return values.value(data.format, rng)
        return b" ".join(rng.choices(words, k=data.value_bytes // 4))[: data.value_bytes]

    def packed(count: int) -> bytes:
        records = [Record(n, value(), rng.randbytes(KEY_BYTES)) for n in range(count)]
        return batch(0, records, compression=data.compression, timestamp=now, max_timestamp=now)

    def request(payload: bytes) -> bytes:
        topic = ProduceRequest.TopicProduceData
        parts = [topic.PartitionProduceData(index=n, records=payload) for n in range(data.partitions)]
        message = ProduceRequest(acks=0, timeout_ms=60_000, topic_data=[topic(name=data.topic, partition_data=parts)])
        message.API_VERSION = 8
        message.with_header()
        return bytes(message.encode(header=True, framed=True))

    kafka.create_topic(data.topic, data.partitions)
    payloads = [packed(per_batch) for _ in range(min(whole, 16))]
    if data.hours:
        times = (now - data.hours * 3_600_000 * (whole - n) // whole for n in range(whole))
        requests = map(request, map(_at, itertools.cycle(payloads), times))
    else:
        requests = itertools.islice(itertools.cycle(map(request, payloads)), whole)
    with socket.create_connection(("127.0.0.1", kafka.brokers[0].internal_port)) as broker:
        for each in itertools.chain(requests, [request(packed(rest))] if rest else []):
            broker.sendall(each)
        wait_for(lambda: sum(kafka.end_offsets(data.topic).values()) == data.records, seconds=600)
