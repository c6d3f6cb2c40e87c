"""The state topic, and a look at a transaction's records. Each function makes one try."""

from collections.abc import Iterator

from kafka.protocol.admin.topics import CreateTopicsRequest

from ..client import codes
from ..client.cluster import Cluster
from ..client.codes import Code
from ..client.offsets import fetch_once, list_offsets
from ..errors import AccessError, CheckpointError, ClusterError
from ..model import EARLIEST, LATEST, Isolation, TopicPartition, ids_differ
from ..options.reading import DecodeSettings
from ..records.decoder import decode, first_batch, frame
from ..retry import Deadline, Transient
from .requests import Fate
from .state import Decision, Outcome, Transaction, from_record

_FIRST_LOOK = 3  # Offsets: a decision, its transaction's marker, and its outcome.
_FETCH_BYTES = 1 << 20
_DECODING = DecodeSettings(("key", "value"), check_crcs=True, null_timestamps=True, max_batch_bytes=256 << 20)
_BY_HAND = "Create it yourself, with one partition and cleanup.policy=compact"


def read(cluster: Cluster, topic: str, deadline: Deadline, *, create: bool) -> tuple[Decision | None, Outcome | None]:
    """From the end backwards, since compaction may not have run for days."""
    tp = TopicPartition(topic, 0)
    if topic not in cluster.describe([topic], deadline):
        if not create:
            return None, None
        _create(cluster, topic, deadline)
        raise Transient(f"the topic '{topic}' is being created")
    first, end = (
        list_offsets(cluster, {tp: at}, Isolation.READ_UNCOMMITTED, deadline)[tp] for at in (EARLIEST, LATEST)
    )
    outcomes: list[Outcome] = []
    step = _FIRST_LOOK
    while end > first:
        start = max(first, end - step)
        for record in reversed(list(_records(cluster, tp, start, end, deadline))):
            if isinstance(record, Decision):
                return record, next((each for each in outcomes if each.lease == record.lease), None)
            outcomes.append(record)
        end, step = start, 8 * step
    if first:
        raise CheckpointError(
            f"Records of the topic '{topic}' have been deleted, so it no longer shows what this sink wrote last. "
            "It needs cleanup.policy=compact. To go on, and accept that a replayed batch may be written twice, delete "
            "that topic or choose a new kafka.transactional.id."
        )
    return None, None


def fate(cluster: Cluster, transaction: Transaction, deadline: Deadline) -> Fate:
    place = transaction.first
    tp, topic = TopicPartition(place.topic, place.partition), cluster.describe([place.topic], deadline).get(place.topic)
    if topic is None or ids_differ(topic.id, place.topic_id) or place.partition not in topic.leaders:
        return Fate.UNKNOWN
    answer = fetch_once(cluster, tp, place.offset, Isolation.READ_COMMITTED, 1, deadline)
    if answer is None:
        return Fate.UNKNOWN
    if answer.last_stable_offset <= place.offset:
        raise Transient(f"an open transaction hides offset {place.offset} of partition {tp}")
    batch = first_batch(answer.records or b"")
    if batch is None or batch[:3] != (place.offset, *transaction.lease) or not batch.records:
        return Fate.UNKNOWN
    # The list has those that overlap the fetched batch, and a producer has one transaction at a time.
    aborted = (each for each in answer.aborted_transactions or () if each.producer_id == transaction.lease.producer)
    return Fate.ABORTED if any(each.first_offset <= place.offset for each in aborted) else Fate.COMMITTED


def _records(
    cluster: Cluster, tp: TopicPartition, start: int, end: int, deadline: Deadline
) -> Iterator[Decision | Outcome]:
    while start < end:
        answer = fetch_once(cluster, tp, start, Isolation.READ_COMMITTED, _FETCH_BYTES, deadline)
        if answer is None or not answer.records:
            raise Transient(f"partition {tp} gave nothing at offset {start}")
        aborted = [(each.producer_id, each.first_offset) for each in answer.aborted_transactions or ()]
        chunk = frame(tp, answer.records, start, end, aborted)
        for rows in decode([chunk], _DECODING):
            yield from (from_record(row["key"], row["value"], tp.topic) for row in rows.to_pylist())
        start = chunk.end


def _create(cluster: Cluster, name: str, deadline: Deadline) -> None:
    topic = CreateTopicsRequest.CreatableTopic
    compacted = topic.CreatableTopicConfig(name="cleanup.policy", value="compact")
    wanted = topic(name=name, num_partitions=1, replication_factor=-1, assignments=[], configs=[compacted])
    [answer] = cluster.ask_any(CreateTopicsRequest(topics=[wanted], timeout_ms=10_000, min_version=4), deadline).topics
    if answer.error_code in codes.FORBIDDEN:
        raise AccessError(
            f"Not authorised to create '{name}', the topic for this sink's state. {_BY_HAND}, or grant Create on it."
        )
    if answer.error_code not in (0, Code.TOPIC_ALREADY_EXISTS, Code.REQUEST_TIMED_OUT, Code.NOT_CONTROLLER):
        reason = answer.error_message or codes.name_of(answer.error_code)
        raise ClusterError(f"Cannot create '{name}', the topic for this sink's state ({reason}). {_BY_HAND}.")
