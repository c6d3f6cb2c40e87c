"""`groupMode=commit`: publishes finished batches to a group that the query does not join."""

import math
import time
from collections.abc import Callable, Mapping

from ..client.cluster import Cluster
from ..client.retry import Deadline
from ..errors import ClusterError
from ..logs import log
from ..model import TopicPartition, ids_differ
from .coordinator import Coordinator

# Short, because the next batch waits for it; synchronous, because Spark kills the runner without notice.
_TIMEOUT = 5.0
_MAX_BACKOFF = 30.0
# Kafka expires the offsets of a group without members, by default after a week.
REFRESH_SECONDS = 300.0


class Committer:
    def __init__(self, cluster: Cluster, group: str, clock: Callable[[], float] = time.monotonic) -> None:
        self.failure: str | None = None  # Why the group is behind, while it is.
        self._cluster = cluster
        self._coordinator = Coordinator(cluster, group)
        self._clock = clock
        self._published: dict[TopicPartition, tuple[str | None, int]] = {}
        self._refreshed_at = -math.inf
        self._retry_at = -math.inf
        self._backoff = 0.0

    def publish(self, finished: Mapping[TopicPartition, int], ids: Mapping[str, str], *, last: bool = False) -> None:
        """Never raises. `last` says that no later call will come, so back-off must not skip this one."""
        now = self._clock()
        if now < self._retry_at and not last:
            return
        if now - self._refreshed_at >= REFRESH_SECONDS:
            self._published, self._refreshed_at = {}, now
        current = {tp: (ids.get(tp.topic), offset) for tp, offset in finished.items()}
        changed = {tp: finished[tp] for tp in current if self._published.get(tp) != current[tp]}
        if not changed:
            return
        deadline = Deadline(_TIMEOUT)
        goal = f"commit to group '{self._coordinator.group}'"
        try:
            self._cluster.retry(lambda: self._commit(changed, ids, deadline), deadline, goal, "Check the brokers.")
        except ClusterError as error:
            self.failure = str(error)
            self._backoff = min(max(1.0, 2 * self._backoff), _MAX_BACKOFF)
            self._retry_at = self._clock() + self._backoff
            log.warning("%s The query goes on, and its checkpoint is not affected.", error)
        else:
            self._published, self.failure, self._backoff = current, None, 0.0

    def _commit(self, offsets: Mapping[TopicPartition, int], ids: Mapping[str, str], deadline: Deadline) -> None:
        # Offsets of a deleted topic would make readers of its successor skip records.
        topics = self._cluster.describe({tp.topic for tp in offsets}, deadline)
        valid = {
            tp: offset
            for tp, offset in offsets.items()
            if (topic := topics.get(tp.topic))
            and tp.partition in topic.leaders
            and not ids_differ(topic.id, ids.get(tp.topic))
        }
        if valid:
            self._coordinator.commit(valid, deadline)
            log.info("Committed %d partitions to group '%s'.", len(valid), self._coordinator.group)
