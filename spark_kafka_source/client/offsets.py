"""Asking partition leaders for offsets."""

from collections.abc import Mapping

from kafka.protocol.consumer import ListOffsetsRequest

from ..model import Isolation, TopicPartition, by_topic, listing
from ..retry import Deadline, Transient
from . import codes
from .cluster import Cluster

_Topic = ListOffsetsRequest.ListOffsetsTopic
_Partition = _Topic.ListOffsetsPartition


def list_offsets(
    cluster: Cluster, queries: Mapping[TopicPartition, int], isolation: Isolation, deadline: Deadline
) -> dict[TopicPartition, int]:
    """The offset for each EARLIEST, LATEST or timestamp; -1 for a timestamp that no record has reached.

    Under READ_COMMITTED, LATEST is the last stable offset instead of the log's true end.
    """
    by_node: dict[int, dict[TopicPartition, object]] = {}
    for tp, timestamp in queries.items():
        node, epoch = cluster.leader(tp)
        entry = _Partition(partition_index=tp.partition, current_leader_epoch=epoch, timestamp=timestamp)
        by_node.setdefault(node, {})[tp] = entry
    requests = {
        node: ListOffsetsRequest(
            isolation_level=isolation.level,
            topics=[_Topic(name=name, partitions=list(own.values())) for name, own in by_topic(entries).items()],
            timeout_ms=int(min(cluster.settings.request_timeout, 3600) * 1000),
            min_version=2,
        )
        for node, entries in by_node.items()
    }
    found = {}
    for _, reply in list(cluster.exchange(requests, deadline)):
        if isinstance(reply, Transient):
            raise reply
        for topic in reply.topics:
            for answer in topic.partitions:
                tp = TopicPartition(topic.name, answer.partition_index)
                if answer.error_code:
                    codes.check(answer.error_code, f"partition {tp}")
                if tp in queries and (answer.offset >= 0 or queries[tp] >= 0):
                    found[tp] = answer.offset
    if unanswered := queries.keys() - found.keys():
        raise Transient(f"the broker gave no offset for {listing(sorted(unanswered))}")
    return found
