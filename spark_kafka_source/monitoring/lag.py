"""Lag and rates, worked out from one source's offsets in successive progress reports."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..checkpoint import offsets
from ..checkpoint.notes import explained, positions_in
from ..checkpoint.offsets import Json, Phase
from ..model import TopicPartition, listing

Positions = Mapping[TopicPartition, int]


class SourceProgress(NamedTuple):
    latest: Json | None
    end: Json
    rows: int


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
            read_rate=read.rate_since(last[0]) if last else progress.rows / max(seconds, 0.001),
            write_rate=written.rate_since(last[1]) if last else None,
            warnings=tuple(note for note in notes if note not in known),
            changes=tuple(changes),
            phase=end.phase.name if end.phase else None,
        )
