"""Logs that lose their ends, on a cluster of three brokers."""

from contextlib import suppress

from kafka.errors import KafkaError

from .topics import Topic, unique
from .waiting import wait_for

# A killed broker's partitions get new leaders in three seconds instead of nine.
QUICK_FAILOVER = {
    "broker.session.timeout.ms": 3000,
    "broker.heartbeat.interval.ms": 400,
    "replica.fetch.backoff.ms": 200,
}


def partitions_of(topic):
    """Empty while the cluster cannot say."""
    with suppress(KafkaError):
        [described] = topic.kafka.admin.describe_topics([topic.name])
        return sorted(described["partitions"], key=lambda partition: partition["partition_index"])
    return []


class FragileTopic(Topic):
    """One partition on the brokers 1 and 2, either of which may become its leader, however far behind it is."""

    def __init__(self, kafka):
        self._name_it(kafka, unique("fragile"))
        config = {"unclean.leader.election.enable": "true", "min.insync.replicas": "1"}
        kafka.admin.create_topics({self.name: {"assignments": {0: [1, 2]}, "configs": config}})
        self.ends()

    def await_state(self, leader=None, in_sync=None):
        def reached():
            found = partitions_of(self)
            return found and leader in (None, found[0]["leader_id"]) and in_sync in (None, set(found[0]["isr_nodes"]))

        wait_for(reached, 240, lambda: partitions_of(self))


def elect_uncleanly(topics, meanwhile, then=lambda: None):
    """What is written `meanwhile` reaches broker 1 alone, and is gone when broker 2 has taken over."""
    kafka = topics[0].kafka

    def await_all(**state):
        for topic in topics:
            topic.await_state(**state)

    await_all(in_sync={1, 2})
    kafka.kill_broker(2)
    await_all(leader=1, in_sync={1})
    meanwhile()
    kafka.kill_broker(1)
    kafka.start_brokers(2)
    await_all(leader=2)
    then()
    kafka.start_brokers(1)
