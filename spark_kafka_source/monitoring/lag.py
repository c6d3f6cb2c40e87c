"""Lag and rates, worked out from one source's offsets in successive progress reports."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..checkpoint import offsets
from ..checkpoint.notes import DROPPING, explained, positions_in
from ..checkpoint.offsets import Checkpoint, Json, Phase
from ..model import TopicPartition, listing

Positions = Mapping[TopicPartition, int]


class SourceProgress(NamedTuple):
    latest: Json | None
    end: Json
    rows: int
    start: Json | None = None


@dataclass(frozen=True)
class Lag:
    """One source after one batch. Lag and rates count offsets, and the logs' ends are those of the batch's start."""

    query: str  # Its name, or else its id.
    source: int  # Its place among the query's sources.
    batch: int
    time: float  # When the batch ended, in seconds since 1970.
    partitions: Positions
    read_rate: float
    write_rate: float | None  # Unknown in a run's first report.
    warnings: tuple[str, ...]  # Losses, failed commits and the like that are new since the last report.
    changes: tuple[str, ...]  # Of the partitions that the query owns, or of its phase.
    phase: str | None  # Under groupMode=failover: standby or live.
    without_rows: int = 0  # The batch's offsets that gave Spark no row.

    @property
    def total(self) -> int:
        return sum(self.partitions.values())

    @property
    def catch_up_seconds(self) -> float | None:
        """None if the query is not gaining."""
        gain = self.read_rate - (self.write_rate or 0)
        return 0.0 if not self.total else self.total / gain if gain > 0 else None

    def __str__(self) -> str:
        seconds = self.catch_up_seconds
        outlook = "not gaining" if seconds is None else f"{seconds:,.0f} s to catch up" if seconds else "caught up"
        written = "" if self.write_rate is None else f", written {self.write_rate:,.0f}/s"
        phase = f" ({self.phase})" if self.phase else ""
        rates = f"read {self.read_rate:,.0f}/s{written}"
        return f"{self.query}{phase} batch {self.batch}: lag {self.total:,}, {rates}, {outlook}"


class _Moment(NamedTuple):
    time: float
    positions: Positions

    def rate_since(self, earlier: "_Moment") -> float:
        """A partition that came, went or was re-created in between says nothing."""
        moved = sum(max(0, at - earlier.positions.get(tp, at)) for tp, at in self.positions.items())
        return moved / max(self.time - earlier.time, 0.001)


class Tracker:
    """Follows one source through one run of a query."""

    def __init__(self, query: str, source: int) -> None:
        self._query = query
        self._source = source
        self._last: tuple[_Moment, _Moment] | None = None
        self._notes: set[str] = set()
        self._phase: Phase | None = None

    def follow(self, batch: int, began_at: float, seconds: float, progress: SourceProgress) -> Lag | None:
        """None for a replayed batch, of which Spark reports no latest offset."""
        if progress.latest is None:
            return None
        end = offsets.from_json(progress.end)
        written = _Moment(began_at, positions_in(progress.latest))
        read = _Moment(began_at + seconds, end.positions)
        last, self._last = self._last, (read, written)
        notes, known = explained(progress.latest), self._notes
        read_now = _size(offsets.start_from_json(progress.start or {}), end)
        without_rows = max(0, read_now - progress.rows)
        dropped = [_dropped(without_rows, read_now)] if without_rows and DROPPING in progress.latest else []
        self._notes = set(notes)
        moved = end.member and (last is None or last[0].positions.keys() != end.positions.keys())
        changes = [f"It owns {listing(sorted(end.positions)) or 'no partitions'}."] if moved else []
        if end.phase != self._phase:
            self._phase = end.phase
            changes.append(f"It is {end.phase}.")
        return Lag(
            query=self._query,
            source=self._source,
            batch=batch,
            time=read.time,
            partitions={tp: max(0, at - end.positions.get(tp, at)) for tp, at in written.positions.items()},
            read_rate=read.rate_since(last[0]) if last else max(read_now, progress.rows) / max(seconds, 0.001),
            write_rate=written.rate_since(last[1]) if last else None,
            warnings=(*(note for note in notes if note not in known), *dropped),
            without_rows=without_rows,
            changes=tuple(changes),
            phase=end.phase.name if end.phase else None,
        )


def _size(start: Checkpoint | None, end: Checkpoint) -> int:
    begins = {**(start.positions if start else {}), **end.origins}
    return 0 if end.moved else sum(max(0, at - begins.get(tp, at)) for tp, at in end.positions.items())


def _dropped(count: int, total: int) -> str:
    """A task has no way to report to the driver, so this is a difference, and may have other causes."""
    return (
        f"{count:,} of the batch's {total:,} offsets gave no row. Unless a filter, compaction or transactions explain "
        "that, mode=DROPMALFORMED dropped them. The executors' logs have the exact count and a first case."
    )
