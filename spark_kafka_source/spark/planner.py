"""Puts a stream's planner together. This is the one place that knows every `groupMode`."""

from functools import partial

from ..driver.modes.base import ModeFactory
from ..driver.modes.member import MemberMode
from ..driver.modes.solo import SoloMode
from ..driver.stream import StreamPlanner
from ..failover.fencing import Fence
from ..failover.mode import FailoverMode
from ..options.choices import GroupMode
from ..options.source import SourceSettings


def stream_planner(
    settings: SourceSettings, load_id: str, loaded_at: float = 0.0, *, available_now: bool
) -> StreamPlanner:
    solo = partial(SoloMode, guard=Fence())
    modes: dict[GroupMode, ModeFactory] = {
        GroupMode.NONE: solo,
        GroupMode.COMMIT: solo,
        GroupMode.MEMBER: partial(MemberMode, guard=Fence()),
        GroupMode.FAILOVER: FailoverMode,
    }
    group = settings.reading.group
    make_mode = modes[group.mode if group else GroupMode.NONE]
    return StreamPlanner(
        settings.connection, settings.reading, make_mode, load_id, loaded_at, available_now=available_now
    )
