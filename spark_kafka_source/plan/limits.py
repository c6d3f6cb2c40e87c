"""How much of the backlog one micro-batch takes."""

from collections.abc import Mapping

from ..model import TopicPartition
from ..options.settings import Limits


def share(backlogs: Mapping[TopicPartition, int], limit: int) -> dict[TopicPartition, int]:
    """Divide `limit` offsets in proportion to the backlogs, and give every backlog at least one.

    The floating-point steps are the built-in connector's, so that both cut the same batches.
    """
    total = float(sum(backlogs.values()))
    return {tp: backlog and min(backlog, max(1, int(limit * (backlog / total)))) for tp, backlog in backlogs.items()}


class MinimumGate:
    """Holds a small backlog back until it has grown, or has waited for `maxTriggerDelay`."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._opened_at: float | None = None

    def opens(self, backlog: int, now: float) -> bool:
        overdue = self._opened_at is None or now - self._opened_at >= self._limits.max_delay
        if overdue or backlog >= (self._limits.min_offsets or 0):
            self._opened_at = now
            return True
        return False
