"""Asking partition leaders for offsets."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from kafka.protocol.consumer import FetchRequest, ListOffsetsRequest, OffsetForLeaderEpochRequest

from ..model import EARLIEST, LATEST, EpochEnd, Isolation, TopicPartition, by_topic, listing
from ..retry import Deadline, Transient
from . import codes
from .cluster import Cluster
from .connection import Unsupported

NEWEST = -3  # The record with the latest timestamp. It takes Kafka 3.0.
EARLIEST_LOCAL = -4  # The first that is not only in remote storage.
_FIRST_VERSIONS = {NEWEST: 7, EARLIEST_LOCAL: 8}

_Topic = ListOffsetsRequest.ListOffsetsTopic
_Partition = _Topic.ListOffsetsPartition
_EpochTopic = OffsetForLeaderEpochRequest.OffsetForLeaderTopic
_EpochPartition = _EpochTopic.OffsetForLeaderPartition


def list_offsets(
    cluster: Cluster, queries: Mapping[TopicPartition, int], isolation: Isolation, deadline: Deadline
) -> dict[TopicPartition, int]:
    """The offset for each symbolic one or timestamp; -1 where there is no such record.

    Under READ_COMMITTED, LATEST is the last stable offset instead of the log's true end.
    """

    def entry(tp: TopicPartition, epoch: int) -> object:
        return _Partition(partition_index=tp.partition, current_leader_epoch=epoch, timestamp=queries[tp])

    def request(entries: Mapping[str, list[object]]) -> object:
        return ListOffsetsRequest(
            isolation_level=isolation.level,
            topics=[_Topic(name=name, partitions=own) for name, own in entries.items()],
            timeout_ms=int(min(cluster.settings.request_timeout, 3600) * 1000),
            min_version=max(_FIRST_VERSIONS.get(query, 2) for query in queries.values()),
        )

    found = {}
    for topic in _ask_leaders(cluster, queries, entry, request, deadline):
        for answer in topic.partitions:
            tp = TopicPartition(topic.name, answer.partition_index)
            if answer.error_code:
                codes.check(answer.error_code, f"partition {tp}")
            if tp in queries and (answer.offset >= 0 or queries[tp] not in (EARLIEST, LATEST)):
                found[tp] = answer.offset
    _require_all(queries, found)
    return found


def epoch_ends(
    cluster: Cluster, epochs: Mapping[TopicPartition, int], deadline: Deadline
) -> dict[TopicPartition, EpochEnd | None]:
    """Where each of these epochs ends in its leader's log. None where the broker cannot tell."""

    def entry(tp: TopicPartition, epoch: int) -> object:
        return _EpochPartition(partition=tp.partition, current_leader_epoch=epoch, leader_epoch=epochs[tp])

    def request(entries: Mapping[str, list[object]]) -> object:
        topics = [_EpochTopic(topic=name, partitions=own) for name, own in entries.items()]
        return OffsetForLeaderEpochRequest(replica_id=-1, topics=topics, min_version=3)  # Before 3 it is for brokers.

    found = {}
    try:
        for topic in _ask_leaders(cluster, epochs, entry, request, deadline):
            for answer in topic.partitions:
                tp = TopicPartition(topic.topic, answer.partition)
                if answer.error_code:
                    codes.check(answer.error_code, f"partition {tp}")
                found[tp] = EpochEnd(answer.leader_epoch, answer.end_offset) if answer.end_offset >= 0 else None
    except Unsupported:
        return dict.fromkeys(epochs)
    _require_all(epochs, found)
    return {tp: found[tp] for tp in epochs}


def fetch_once(
    cluster: Cluster, tp: TopicPartition, offset: int, isolation: Isolation, size: int, deadline: Deadline
) -> Any | None:
    """The leader's answer, with at least one record batch if it has one. None if the offset is outside the log."""
    node, epoch = cluster.leader(tp)
    kind = FetchRequest.FetchTopic
    asked = kind.FetchPartition(
        partition=tp.partition, current_leader_epoch=epoch, fetch_offset=offset, partition_max_bytes=size
    )
    request = FetchRequest(
        max_bytes=size,
        isolation_level=isolation.level,
        topics=[kind(topic=tp.topic, partitions=[asked])],
        forgotten_topics_data=[],
        min_version=4,
        max_version=12,
    )
    [(_, reply)] = cluster.exchange({node: request}, deadline)
    if isinstance(reply, Transient):
        raise reply
    for answer in (answer for topic in reply.responses for answer in topic.partitions):
        if answer.error_code == codes.Code.OFFSET_OUT_OF_RANGE:
            return None
        codes.check(answer.error_code, f"partition {tp}")
        return answer
    raise Transient(f"the broker throttled a look at partition {tp}")


def first_stored(cluster: Cluster, tp: TopicPartition, offset: int, deadline: Deadline) -> int | None:
    """Where the first record batch begins that reaches this offset or lies beyond it. None if none came."""
    answer = fetch_once(cluster, tp, offset, Isolation.READ_UNCOMMITTED, 1, deadline)
    return int.from_bytes(answer.records[:8]) if answer and answer.records else None


def _ask_leaders(
    cluster: Cluster,
    tps: Mapping[TopicPartition, int],
    entry: Callable[[TopicPartition, int], object],
    request: Callable[[Mapping[str, list[object]]], object],
    deadline: Deadline,
) -> Iterator[Any]:
    """The topics in their replies. `entry` is given the leader's epoch, so that a broker in another one refuses."""
    by_node: dict[int, dict[TopicPartition, object]] = {}
    for tp in tps:
        node, epoch = cluster.leader(tp)
        by_node.setdefault(node, {})[tp] = entry(tp, epoch)
    requests = {
        node: request({name: list(own.values()) for name, own in by_topic(entries).items()})
        for node, entries in by_node.items()
    }
    for _, reply in list(cluster.exchange(requests, deadline)):
        if isinstance(reply, Transient):
            raise reply
        yield from reply.topics


def _require_all(asked: Mapping[TopicPartition, object], found: Mapping[TopicPartition, object]) -> None:
    if unanswered := asked.keys() - found.keys():
        raise Transient(f"the broker gave no offset for {listing(sorted(unanswered))}")
