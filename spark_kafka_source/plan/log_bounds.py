"""The logs as the brokers describe them, held against what a checkpoint remembers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..checkpoint.offsets import Checkpoint
from ..model import EARLIEST, LATEST, TopicPartition, ids_differ


@dataclass(frozen=True)
class LogBounds:
    """The subscribed partitions at one moment."""

    ids: Mapping[str, str]  # By topic.
    ends: Mapping[TopicPartition, int]
    firsts: Mapping[TopicPartition, int]  # Known for every partition that is not read to its end.

    def up_to(self, target: "LogBounds", start: Checkpoint) -> "LogBounds":
        """Without the records and partitions that came after `target`. It does not bind a re-created topic."""
        ends = {}
        for tp, end in self.ends.items():
            if ids_differ(self.ids.get(tp.topic), target.ids.get(tp.topic)):
                ends[tp] = end
            elif tp in target.ends or tp in start.positions:
                # Retention, or the partition's last owner, may have passed the target.
                ends[tp] = min(end, max(target.ends.get(tp, 0), self.firsts.get(tp, 0), start.positions.get(tp, 0)))
        return LogBounds(self.ids, ends, self.firsts)

    def pinned(self, offsets: Mapping[TopicPartition, int]) -> dict[TopicPartition, int]:
        """With EARLIEST and LATEST as they stand in these logs."""
        symbols = {EARLIEST: self.firsts, LATEST: self.ends}
        return {tp: symbols[offset][tp] if offset < 0 else offset for tp, offset in offsets.items()}

    def has_same_partitions(self, other: "LogBounds") -> bool:
        recreated = any(ids_differ(topic_id, other.ids.get(topic)) for topic, topic_id in self.ids.items())
        return self.ends.keys() == other.ends.keys() and not recreated

    def only(self, tps: Collection[TopicPartition]) -> "LogBounds":
        return LogBounds(self.ids, {tp: end for tp, end in self.ends.items() if tp in tps}, self.firsts)


def surviving(start: Checkpoint, ids: Mapping[str, str]) -> Mapping[TopicPartition, int]:
    """The positions in `start` whose topics have not been re-created since."""
    recreated = {topic for topic, topic_id in start.ids.items() if ids_differ(topic_id, ids.get(topic))}
    return {tp: at for tp, at in start.positions.items() if tp.topic not in recreated} if recreated else start.positions


def contradicts(logs: LogBounds, start: Checkpoint) -> bool:
    """Whether believing `logs` would mean forgetting or lowering a position."""
    kept = surviving(start, logs.ids)
    return any(tp not in kept or logs.ends.get(tp, -1) < position for tp, position in start.positions.items())


def begins(start: Checkpoint, logs: LogBounds) -> dict[TopicPartition, int]:
    """Where each partition can go on: its position if the log still holds that, or else the nearest end."""
    kept = surviving(start, logs.ids)
    return {tp: min(end, max(kept.get(tp, 0), logs.firsts.get(tp, 0))) for tp, end in logs.ends.items()}
