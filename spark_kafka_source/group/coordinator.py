"""Requests to a group's coordinator. Each method makes one try, as `Cluster`'s do."""

from collections.abc import Collection, Mapping
from typing import Any

from kafka import errors
from kafka.protocol.consumer import OffsetCommitRequest, OffsetFetchRequest
from kafka.protocol.metadata import FindCoordinatorRequest

from ..client import codes
from ..client.cluster import Cluster
from ..client.retry import Deadline, Transient
from ..errors import ClusterError
from ..model import TopicPartition, by_topic
from ..options.settings import Address

_CommitTopic = OffsetCommitRequest.OffsetCommitRequestTopic
_CommitPartition = _CommitTopic.OffsetCommitRequestPartition


class Coordinator:
    def __init__(self, cluster: Cluster, group: str) -> None:
        self.group = group
        self._cluster = cluster
        self._address: Address | None = None

    def committed(self, tps: Collection[TopicPartition], deadline: Deadline) -> dict[TopicPartition, int]:
        """Partitions that have no offset are left out."""
        topics = [
            OffsetFetchRequest.OffsetFetchRequestTopic(name=name, partition_indexes=list(numbers))
            for name, numbers in by_topic(dict.fromkeys(tps)).items()
        ]
        request = OffsetFetchRequest(
            group_id=self.group, topics=topics, require_stable=True, min_version=1, max_version=7
        )
        reply = self.call(request, deadline)
        self.check(reply.error_code)
        offsets = {}
        for topic in reply.topics:
            for answer in topic.partitions:
                self.check(answer.error_code, topic.name)
                if answer.committed_offset >= 0:
                    offsets[TopicPartition(topic.name, answer.partition_index)] = answer.committed_offset
        return offsets

    def commit(self, offsets: Mapping[TopicPartition, int], deadline: Deadline) -> None:
        """Commit without being a member, which Kafka allows only while the group has none."""
        topics = [
            _CommitTopic(
                name=name,
                partitions=[
                    _CommitPartition(partition_index=number, committed_offset=offset, committed_metadata="")
                    for number, offset in own.items()
                ],
            )
            for name, own in by_topic(offsets).items()
        ]
        request = OffsetCommitRequest(group_id=self.group, member_id="", topics=topics, min_version=2, max_version=8)
        for topic in self.call(request, deadline).topics:
            for answer in topic.partitions:
                if answer.error_code == errors.UnknownMemberIdError.errno:
                    raise ClusterError(
                        f"The group '{self.group}' is in use by other consumers, so Kafka refuses this query's "
                        "commits. Give the query a kafka.group.id of its own, or set groupMode=none."
                    )
                self.check(answer.error_code, topic.name)

    def call(self, request: Any, deadline: Deadline) -> Any:
        if self._address is None:
            found = self._cluster.ask_any(FindCoordinatorRequest(key=self.group, max_version=3), deadline)
            self.check(found.error_code)
            self._address = Address(found.host, found.port)
        try:
            return self._cluster.connection(self._address, deadline).call(request, deadline)
        except Transient:
            self._address = None
            raise

    def check(self, code: int, topic: str | None = None) -> None:
        if code:
            self._address = None  # The coordinator may have moved.
            codes.check(code, f"group '{self.group}'" + (f" and topic '{topic}'" if topic else ""))
