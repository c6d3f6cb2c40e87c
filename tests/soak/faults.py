"""Kills and cuts everything around a running query, and then counts its output."""

import json
import random
import re
import threading
from collections import Counter
from contextlib import closing, suppress
from urllib.parse import unquote, urlparse

import psutil
import pyarrow.parquet
from kafka import TopicPartition
from kafka.errors import KafkaError

from ..support.drivers import Driver
from ..support.elections import FragileTopic, elect_uncleanly
from ..support.load import Load
from ..support.proxy import Proxy
from ..support.quotas import quota
from ..support.sinks import consumed
from ..support.topics import Topic
from ..support.waiting import wait_for

# How often each fault is drawn. Those that restart a JVM are slow, and so rarer.
WEIGHTS = {
    "kill_leader": 15,
    "rolling_restart": 3,
    "unclean_election": 6,
    "kill_driver": 8,
    "kill_executor": 10,
    "kill_worker": 150,
    "kill_runner": 20,
    "reassign": 25,
    "add_partition": 8,
    "cut": 300,
    "stall": 40,
    "truncate": 340,
    "throttle": 10,
    "slow_link": 35,
    "drop_silently": 30,
}
PATIENCE = 240


class Job(Driver):
    def processes(self, word, forked=False):
        """The job's own processes with `word` in their command; `forked` takes the children of such."""
        found = []
        for process in self.process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if word in " ".join(process.cmdline()) and forked == (word in " ".join(process.parent().cmdline())):
                    found.append(process)
        return found

    def finished_batches(self):
        return 1 + max((int(file.name) for file in self.directory.glob("checkpoint/commits/[0-9]*")), default=-1)

    def failures(self):
        file = self.directory / "failures"
        return file.read_text().splitlines() if file.exists() else []

    def reported(self):
        """The topic and offset of each record that the driver or an executor has logged as lost."""
        logs = "".join(file.read_text() for file in [self.directory / "driver.log", *self.directory.rglob("stderr")])
        found = re.findall(r"Data loss in topic '(.*?)' partition \d+: offsets (?:\[(\d+), (\d+)\)|from)", logs)
        return {(topic, offset) for topic, start, end in found for offset in range(int(start or 0), int(end or 1))}

    def output(self):
        """The files that the sink has committed. Failed tasks leave others beside them."""
        logs = self.directory.glob("sink/_spark_metadata/[0-9]*")
        paths = {json.loads(line)["path"] for log in logs for line in log.read_text().splitlines()[1:]}
        return pyarrow.parquet.read_table([unquote(urlparse(path).path) for path in paths])


class Faults:
    def __init__(self, topic, fragile, proxy, job, rng):
        self.fragile = fragile
        self.topic, self.kafka, self.proxy, self.job, self.rng = topic, topic.kafka, proxy, job, rng
        self.expected_failures = 0

    def await_a_batch(self):
        before = self.job.finished_batches()
        log = self.job.directory / "driver.log"
        wait_for(lambda: self.job.finished_batches() > before, PATIENCE, lambda: log.read_text()[-3000:])
        assert len(self.job.failures()) <= self.expected_failures, self.job.failures()[-1]

    def kill_leader(self):
        leader = self.rng.choice(self._healthy_partitions())["leader_id"]
        self.kafka.kill_broker(leader)
        self.await_a_batch()
        self.kafka.start_brokers(leader)

    def rolling_restart(self):
        for broker in self.kafka.brokers:
            self._healthy_partitions()
            self.kafka.stop_broker(broker.id)
            self.kafka.start_brokers(broker.id)

    def unclean_election(self):
        """Half the time, the job may not look until the new leader's log has grown past its position."""
        hidden = self.rng.random() < 0.5

        def meanwhile():
            written = self.fragile.ends()[0]
            wait_for(lambda: self.fragile.committed(self.topic.name).get(0, 0) > written + 50, PATIENCE)
            self.proxy.refused |= {"ListOffsets"} if hidden else set()

        def then():
            wait_for(lambda: self.fragile.ends()[0] > self.fragile.committed(self.topic.name)[0], PATIENCE)
            self.proxy.refused.clear()

        self._healthy_partitions()
        elect_uncleanly([self.fragile], meanwhile, then)

    def throttle(self):
        with quota(self.kafka, "zkafka", consumer_byte_rate=20_000):
            self._last(self.rng.uniform(2, 6))

    def slow_link(self):
        self.proxy.rate = self.rng.choice([20_000, 100_000])
        self.await_a_batch()
        self.proxy.rate = None

    def drop_silently(self):
        self.proxy.forget()

    def kill_driver(self):
        self.job.close()
        self.job.start()

    def kill_executor(self):
        self._kill_one("CoarseGrainedExecutorBackend")

    def kill_worker(self):
        def workers():
            executors = self.job.processes("CoarseGrainedExecutorBackend")
            return [p for p in self.job.processes("pyspark.daemon", forked=True) if set(p.parents()) & set(executors)]

        with suppress(psutil.NoSuchProcess):
            self.rng.choice(wait_for(workers, PATIENCE)).kill()

    def kill_runner(self):
        """The driver's Python worker. Spark fails the query when it dies."""
        self.expected_failures = len(self.job.failures()) + 1
        self._kill_one("python_streaming_source_runner")
        wait_for(lambda: len(self.job.failures()) == self.expected_failures, PATIENCE)

    def reassign(self):
        """Take a partition away from its leader, and then copy it back."""
        partition = self.rng.choice(self._healthy_partitions())
        number, leader = partition["partition_index"], partition["leader_id"]
        others = [node for node in partition["replica_nodes"] if node != leader]
        for replicas in others, [*others, leader]:

            def moved(replicas=replicas):
                self.kafka.admin.alter_partition_reassignments({TopicPartition(self.topic.name, number): replicas})
                return self._partitions()[number]["replica_nodes"] == replicas

            self._insist(moved)

    def add_partition(self):
        count = len(self._healthy_partitions()) + 1
        self._insist(lambda: len(self._partitions()) == count or self.topic.grow(count))

    def cut(self):
        self.proxy.cut()

    def stall(self):
        self.proxy.flowing.clear()
        self._last(self.rng.uniform(0.5, 4))
        self.proxy.flowing.set()

    def truncate(self):
        fraction, done = self.rng.random(), threading.Event()
        self.proxy.damage_next_fetch(lambda reply: done.set() or reply[: int(len(reply) * fraction)])
        assert done.wait(PATIENCE)

    def outage(self, seconds):
        self._healthy_partitions()
        for broker in self.kafka.brokers:
            self.kafka.kill_broker(broker.id)
        self._last(seconds)
        self.kafka.start_brokers(*(broker.id for broker in self.kafka.brokers))

    def pause(self):
        """So that faults do not all come at the start of a batch."""
        self._last(self.rng.uniform(0, 0.6))

    def _last(self, seconds):
        threading.Event().wait(seconds)

    def _kill_one(self, word):
        self.rng.choice(wait_for(lambda: self.job.processes(word), PATIENCE)).kill()

    def _partitions(self):
        [described] = self.kafka.admin.describe_topics([self.topic.name])
        return sorted(described["partitions"], key=lambda partition: partition["partition_index"])

    def _healthy_partitions(self):
        """Kafka itself keeps its promises only while faults do not pile up."""
        self.fragile.await_state(in_sync={1, 2})
        return self._insist(lambda: all(len(p["isr_nodes"]) == 3 for p in self._partitions()) and self._partitions())

    def _insist(self, condition):
        def attempt():
            with suppress(KafkaError):
                return condition()

        return wait_for(attempt, PATIENCE)


def soak(kafka, directory, *, seed, count, outage_seconds):
    """`count` faults, each kind at least once, and one outage of the whole cluster."""
    rng = random.Random(seed)
    kinds = [*WEIGHTS, *rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=count - len(WEIGHTS))]
    rng.shuffle(kinds)
    topic = Topic(kafka, 4, replicas=3, config={"min.insync.replicas": 2})
    fragile = FragileTopic(kafka)
    with (
        closing(Proxy(kafka.bootstrap_servers)) as proxy,
        closing(Job("tests.soak.parquet_job", proxy.servers, topic.name, fragile.name, directory=directory)) as job,
    ):
        faults = Faults(topic, fragile, proxy, job, rng)
        with closing(Load(topic)) as load, closing(Load(fragile, 100, idempotent=False)):
            faults.await_a_batch()
            for number, kind in enumerate(kinds, 1):
                print(f"fault {number} of {count}: {kind}", flush=True)
                faults.pause()
                getattr(faults, kind)()
                faults.await_a_batch()
            print(f"the whole cluster is down for {outage_seconds} s", flush=True)
            faults.await_a_batch()
            faults.outage(outage_seconds)
            faults.await_a_batch()
            faults.await_a_batch()
        # Reading the sink as soon as the lag is zero also checks that the group is not ahead of it.
        wait_for(lambda: all(each.committed(topic.name) == each.ends() for each in (topic, fragile)), PATIENCE)
        rows, reported = job.output().to_pylist(), job.reported()
        assert len(job.failures()) <= faults.expected_failures, job.failures()[-1]
    # The load's own retries may store a number twice, so the sink is held against the log as librdkafka reads it.
    seen = Counter((row["partition"], row["offset"], row["number"]) for row in rows if row["topic"] == topic.name)
    stored = Counter((message.partition(), message.offset(), int(message.value())) for message in consumed(topic))
    numbers = {number for *_, number in stored}
    lost, doubled = sorted(stored - seen), sorted(seen - stored)
    print(
        f"{dict(Counter(kinds))}: {len(load.acknowledged)} acknowledged, {len(lost)} lost, {len(doubled)} doubled; "
        f"Kafka itself holds {len(stored) - len(numbers)} twice"
    )
    assert numbers >= load.acknowledged != set()
    found = lost[:20], doubled[:20], {name for name, _ in reported} - {fragile.name}
    assert found == ([], [], set()), found
    check_fragile(
        fragile, Counter((row["offset"], row["number"]) for row in rows if row["topic"] == fragile.name), reported
    )


def check_fragile(fragile, seen, reported):
    """Kafka itself loses records here. The sink must have all that are left, and a report for each of the others."""
    left = {(row["offset"], int(row["value"])) for row in fragile.read(0, fragile.ends()[0])}
    replaced = seen.keys() - left
    skipped, doubled = left - seen.keys(), {record for record, times in seen.items() if times > 1}
    unreported = {record for record in replaced if (fragile.name, record[0]) not in reported}
    print(
        f"unclean elections: {len(left)} records left, {len(skipped)} skipped, {len(doubled)} doubled; "
        f"{len(replaced)} were read and then lost by Kafka, {len(unreported)} of them without a report"
    )
    assert replaced
    assert (sorted(skipped)[:20], sorted(doubled)[:20], sorted(unreported)[:20]) == ([], [], [])
