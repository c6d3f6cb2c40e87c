"""The epoch, which shuts a replaced query out. It is stored in the metadata of the group's offsets."""

import re
from collections.abc import Callable

from ..checkpoint.offsets import STANDBY, Checkpoint
from ..errors import CheckpointError, OptionError
from ..group.coordinator import GroupOffsets
from .assignor import PROTOCOL

_PREFIX = "zkafka-epoch:"


def metadata_for(epoch: int) -> str:
    return f"{_PREFIX}{epoch}" if epoch else ""


def epoch_in(stored: GroupOffsets) -> int:
    """0 if no failover query has committed."""
    found = (re.fullmatch(f"{_PREFIX}([0-9]+)", text) for text in stored.metadata)
    return max((int(match[1]) for match in found if match), default=0)


def refuse_if_replaced(live_in: int | None, stored: GroupOffsets) -> None:
    """A former active query would write stale results, and commit over its successor's offsets."""
    if live_in and live_in < (epoch := epoch_in(stored)):
        raise CheckpointError(
            f"Another query has taken over group '{stored.group}' (epoch {epoch}) since this one was active "
            f"(epoch {live_in}), so this one would write stale results. To run it again, as a standby, give "
            "it a new checkpointLocation."
        )


def mixed_modes(group: str) -> OptionError:
    return OptionError(
        f"The group '{group}' would mix groupMode=failover with other modes or consumers. Every query in a failover "
        "group must use that mode: change it, or use another kafka.group.id."
    )


class Fence:
    """The Guard of a query in any other mode."""

    def __init__(self) -> None:
        self._epoch = 0

    @property
    def metadata(self) -> str:
        return metadata_for(self._epoch)

    def note(self, stored: GroupOffsets) -> None:
        self._epoch = max(self._epoch, epoch_in(stored))

    def check_protocol(self, group: str, protocol: str | None) -> None:
        if protocol == PROTOCOL:
            raise mixed_modes(group)

    def check_checkpoint(self, checkpoint: Checkpoint | None, ask: Callable[[], GroupOffsets] | None) -> None:
        if checkpoint and checkpoint.phase == STANDBY:
            raise CheckpointError(
                "This checkpoint is a standby's, which is behind its group and must not write or commit. "
                "Keep groupMode=failover until the query has taken over."
            )
        if checkpoint and checkpoint.epoch and ask:
            refuse_if_replaced(checkpoint.epoch, ask())
