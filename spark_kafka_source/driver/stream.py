"""Plans a stream's micro-batches. One instance lives in Spark's runner process for one run of a query."""

import os
import time
from collections import deque
from contextlib import ExitStack, closing

from .. import losses
from ..client.cluster import Cluster
from ..group import sinks
from ..group.committer import Committer
from ..logs import log
from ..losses import Cause
from ..model import LATEST, OffsetRange, listing
from ..options.settings import Settings
from ..plan import limits, offsets
from ..plan.logs import Logs, batch_end, begins, losses_between
from ..plan.offsets import Checkpoint, Json
from ..plan.tasks import to_tasks
from . import bounds
from .survey import Survey

# Spark asks every 10 ms while there is nothing to read. The pause between two looks doubles up to this.
_LONGEST_IDLE_PAUSE = 0.25
_SHORTEST_IDLE_PAUSE = 0.02
_LOSSES_IN_PROGRESS = 100


class StreamPlanner:
    def __init__(self, settings: Settings, load_id: str, *, available_now: bool) -> None:
        self._settings = settings
        self._available_now = available_now
        self._resources = ExitStack()
        self._cluster = self._resources.enter_context(closing(Cluster(settings.client)))
        self._survey = Survey(self._cluster, settings)
        self._gate = limits.MinimumGate(settings.limits)
        self._target: Logs | None = None
        self._latest = Checkpoint()
        self._idle_pause = self._next_look_at = 0.0
        self._loss_notes: deque[str] = deque(maxlen=_LOSSES_IN_PROGRESS)
        self._warnings: list[str] = []
        self._committer = None
        if settings.group and settings.group.mode == "commit":
            self._committer = Committer(self._cluster, settings.group.id)
            if not self._resources.enter_context(sinks.claimed(load_id)):
                self._warn(
                    f"Another running query from the same load() commits to group '{settings.group.id}', so each "
                    "overwrites the other's offsets. Give each sink its own load() and kafka.group.id."
                )

    def close(self) -> None:
        self._resources.close()

    def next_end(self, start_json: Json, *, single_batch: bool) -> Json:
        """The end of the batch after `start_json`, or `start_json` itself when there is nothing to do."""
        first_batch = offsets.is_initial(start_json)
        start = self._first_start() if first_batch else offsets.from_json(start_json)
        # Waiting before the look keeps its answer fresh, which processAllAvailable() relies on.
        time.sleep(max(0.0, self._next_look_at - time.monotonic()))
        if not first_batch:
            self._survey.reach()
            self._acknowledge(start)
        logs = self._look(start)
        if single_batch and self._committer:
            self._warn(
                "This run is a single batch, and Spark does not tell a source when that has finished: the group's "
                "offsets will follow at the next run. trigger(availableNow=True) commits its last batch."
            )

        end = self._cut(start, logs, first_batch=first_batch, single_batch=single_batch)
        self._report_losses(start, end, first_batch=first_batch)
        idle = not first_batch and (end.positions, end.ids, end.origins) == (start.positions, start.ids, {})
        if idle and self._available_now:
            self._acknowledge(start, last=True)
        pause = min(max(2 * self._idle_pause, _SHORTEST_IDLE_PAUSE), _LONGEST_IDLE_PAUSE)
        self._idle_pause = pause if idle else 0.0
        self._next_look_at = time.monotonic() + self._idle_pause
        return start_json if idle else offsets.to_json(end)

    def tasks(self, start_json: Json, end_json: Json) -> list[list[OffsetRange]]:
        """A replay calls only this, so the two offsets decide everything."""
        if start_json == end_json:
            return []
        start = None if offsets.is_initial(start_json) else offsets.from_json(start_json)
        end = offsets.from_json(end_json)
        ranges = offsets.ranges_between(start, end)
        if start and self._settings.fail_on_data_loss:
            losses.report(losses_between(start, end), fail=True)
        self._survey.reach()  # Tasks wait out an outage, and would take minutes to report a wrong address.
        return to_tasks(ranges, self._settings.tasks, os.cpu_count() or 1)

    def progress(self) -> Json:
        """The logs' ends, with notes for the user's process."""
        failure = self._committer.failure if self._committer else None
        warnings = [*self._warnings, failure] if failure else self._warnings
        return offsets.to_json(self._latest, [*self._loss_notes, *map(offsets.warning_note, warnings)])

    def _first_start(self) -> Checkpoint:
        logs = self._survey.look(Checkpoint())
        positions = bounds.resolved(bounds.starting(self._survey, self._settings, logs, LATEST), logs)
        why = self._settings.start.option if self._settings.start else "the default, latest"
        log.info(
            "No checkpoint yet: starting from %s: %s",
            why,
            listing(f"{tp}@{n}" for tp, n in positions.items()),
        )
        return Checkpoint(positions, logs.ids)

    def _acknowledge(self, finished: Checkpoint, *, last: bool = False) -> None:
        """Spark passes a start only once the batch that ended there is in its commit log."""
        if self._committer:
            self._committer.publish(finished.positions, finished.ids, last=last)

    def _look(self, start: Checkpoint) -> Logs:
        logs = self._survey.look(start)
        self._latest = Checkpoint(logs.ends)
        if self._available_now:
            self._target = logs = logs.up_to(self._target or logs)
        return logs

    def _cut(self, start: Checkpoint, logs: Logs, *, first_batch: bool, single_batch: bool) -> Checkpoint:
        sizes = {tp: logs.ends[tp] - begin for tp, begin in begins(start, logs).items()}
        if not single_batch:
            # Under availableNow, holding a backlog back would end the run with records unread.
            if not self._available_now and not self._gate.opens(sum(sizes.values()), time.monotonic()):
                sizes = dict.fromkeys(sizes, 0)
            elif self._settings.limits.max_offsets:
                sizes = limits.share(sizes, self._settings.limits.max_offsets)
        return batch_end(start, logs, sizes, first_batch=first_batch)

    def _report_losses(self, start: Checkpoint, end: Checkpoint, *, first_batch: bool) -> None:
        found = losses_between(start, end)
        fail = self._settings.fail_on_data_loss
        # Failing here leaves nothing in the checkpoint, so correcting a mistyped option is enough. But a
        # truncated log may grow back and hide its loss from a restart: let Spark store it, and `tasks` fail.
        if fail and not first_batch and all(loss.cause is Cause.TRUNCATED for loss in found):
            return
        losses.report(found, fail=fail)
        self._loss_notes.extend(map(offsets.loss_note, found))

    def _warn(self, text: str) -> None:
        log.warning("%s", text)
        self._warnings.append(text)
