"""The planner's questions about record times: to align batches, to notice that they drift, and to end a stream."""

import time
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ..checkpoint.offsets import Checkpoint
from ..client.cluster import partitions_of
from ..client.offsets import records_at
from ..errors import ClusterError
from ..model import MAX_LONG, Found, OffsetRange, TopicPartition, listing
from ..options.bounds import Boundary
from ..options.reading import ReadSettings
from ..plan import bounds, limits
from ..plan.alignment import Pace, align
from ..plan.log_bounds import LogBounds, begins
from ..retry import Deadline, Transient
from .bounds import look_up
from .lookup import OffsetLookup, TopicsChanged
from .markers import first_records
from .modes.base import Warn

_FUTURE_SECONDS = 3600  # Clocks that are off by less hold a partition back only for that long.
_FAR_APART_MINUTES = 5  # Few watermarks allow less.
_LONGEST_PAUSE = 64  # Limited batches between two looks for drift.
_LOOK_SECONDS = 5


class RecordTimes:
    def __init__(self, lookup: OffsetLookup, reading: ReadSettings, warn: Warn) -> None:
        self._lookup = lookup
        self._isolation = reading.isolation
        self._until = reading.limits.until
        self._until_time: int | None = None
        self._reading = reading
        self._stops: dict[Hashable, int] = {}
        self._warn = warn
        self._pace = Pace()
        self._astray: set[TopicPartition] = set()
        self._limited_batches = 0
        self._drift_told = False

    def aligned(self, backlogs: Sequence[OffsetRange], count: int) -> limits.Sizes:
        """At most `count` offsets, which must be no more than the backlogs hold."""
        sizes = {span.tp: span.size for span in backlogs}
        waiting = [span for span in backlogs if span.size]
        if sum(sizes.values()) <= count:
            return sizes
        shares = limits.share_exactly(sizes, count, self._limited_batches)
        self._limited_batches += 1
        astray = self._beyond_the_future(waiting) if len(waiting) > 1 else set(sizes)
        others = [span for span in waiting if span.tp not in astray]
        room = count - sum(shares[tp] for tp in astray)
        found, self._pace = align(others, room, partial(self._ask, [span.tp for span in others]), self._pace)
        return {**shares, **found}

    def look_for_drift(self, backlogs: Sequence[OffsetRange], sizes: limits.Sizes) -> None:
        """After the first limited batch, and ever more rarely. It is only advice, so it never fails the query."""
        rests = [span._replace(start=span.start + sizes[span.tp]) for span in backlogs]
        behind, read = [span for span in rests if span.size], [span for span in rests if sizes[span.tp]]
        if self._drift_told or not behind or len(read) < 2:
            return
        number = self._limited_batches = self._limited_batches + 1
        if number % _LONGEST_PAUSE and number & (number - 1):
            return
        deadline, minutes = Deadline(_LOOK_SECONDS), 60_000

        def ask(spans: Sequence[OffsetRange], at: int) -> Mapping[TopicPartition, Found]:
            return records_at(self._lookup.cluster, {span.tp: at for span in spans}, self._isolation, deadline)

        with suppress(Transient, ClusterError):
            self._pace = align(behind, 0, partial(ask, behind), self._pace._replace(span=minutes), minutes).pace
            found = ask(read, self._pace.time + (_FAR_APART_MINUTES + 1) * minutes)
            if self._pace.time and (ahead := [span.tp for span in read if 0 <= found[span.tp].offset < span.start]):
                self._drift_told = True
                self._warn(
                    f"Limited batches have read {listing(ahead, most=3)} over {_FAR_APART_MINUTES} minutes further in "
                    "record time than other partitions, whose rows a watermark would drop as late. If this query has "
                    "one, set alignByTimestamp=true."
                )

    def until_the_end(self, logs: LogBounds, position: Checkpoint, *, first_batch: bool) -> LogBounds:
        """Without the records from the first that reaches `readUntil`."""
        if self._until is None or not logs.ends:
            return logs
        begun, until = begins(position, logs), self._end_time(self._until, logs)
        # What has been found holds for as long as the log's history does.
        keys = {tp: (tp, logs.ids.get(tp.topic), logs.marks.get(tp)) for tp in begun if begun[tp] < logs.ends[tp]}
        if asked := [tp for tp, key in keys.items() if key not in self._stops]:
            # Beyond a marker, what has been read already need not be looked through again.
            found = {tp: max(at, begun[tp]) for tp, (at, _) in self._ask(asked, until).items() if at >= 0}
            stops = first_records(self._lookup.cluster.settings, self._reading, until, found, logs.ends)
            self._stops |= {keys[tp]: offset for tp, offset in stops.items()}
        ends = {tp: max(begun[tp], min(logs.ends[tp], self._stops.get(key, MAX_LONG))) for tp, key in keys.items()}
        if first_batch and until < time.time() * 1000 and all(ends[tp] == begun[tp] for tp in ends):
            self._warn("No record lies between this query's start and readUntil. A stream starts at latest by default.")
        return replace(logs, ends={**logs.ends, **ends})

    def _end_time(self, until: Boundary, logs: LogBounds) -> int:
        """A relative time is taken once for a run."""
        if self._until_time is None:
            with suppress(TopicsChanged):
                look_up(self._lookup, until, logs)  # It refuses a time in the wrong unit.
            self._until_time = max(bounds.times_to_find(until, logs.ends, time.time()).values())
        return self._until_time

    def _beyond_the_future(self, waiting: Sequence[OffsetRange]) -> set[TopicPartition]:
        """Kafka can find no time in a log beyond a record from the future. If all logs are there, it is no outlier."""
        found = self._ask([span.tp for span in waiting], int((time.time() + _FUTURE_SECONDS) * 1000))
        astray = {span.tp for span in waiting if 0 <= found[span.tp].offset <= span.start}
        if len(astray) == len(waiting):
            return set()
        if new := sorted(astray - self._astray):
            self._astray |= astray
            places = listing(f"{tp} beyond offset {found[tp].offset}" for tp in new)
            self._warn(
                f"alignByTimestamp cannot align {places}, where a record's time lies in the future. The rest is read "
                "in proportion to its backlog, and may come late."
            )
        return astray

    def _ask(self, tps: Sequence[TopicPartition], at: int) -> Mapping[TopicPartition, Found]:
        cluster, tried = self._lookup.cluster, False

        def attempt(deadline: Deadline) -> Mapping[TopicPartition, Found]:
            nonlocal tried
            again, tried = tried, True
            present = set(partitions_of(cluster.describe({tp.topic for tp in tps}, deadline)) if again else tps)
            # One that has just gone gives nothing now, and the next look reports it.
            gone = {tp: Found(0, at) for tp in tps if tp not in present}
            return gone | records_at(cluster, {tp: at for tp in tps if tp in present}, self._isolation, deadline)

        return self._lookup.ask(attempt)
