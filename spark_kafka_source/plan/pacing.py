"""`targetBatchDuration`: sizes each batch from how long the ones before it took.

All that a source sees is the time between Spark's calls. That includes Spark's fixed costs and a trigger's interval,
which no smaller batch can shorten. So when batches have shrunk to a quarter and take as long as before, that time is
taken for a floor, and the goal moves above it.
"""

from typing import NamedTuple

FIRST_SIZE = 2000
_MAX_GROWTH = 20.0
_ABOVE_FLOOR = 1.25
_FLOOR_LIFETIME = 50  # Batches. A sink that slowed while batches shrank looks like a floor too.


class _Batch(NamedTuple):
    size: int
    seconds: float


class Pacer:
    def __init__(self, target: float) -> None:
        self.size = FIRST_SIZE
        self._target = target
        self._previous: _Batch | None = None
        self._plateau: _Batch | None = None  # The largest of the recent batches that took about equally long.
        self._floor = 0.0
        self._floor_age = 0
        self._warm = False

    def observe(self, size: int, seconds: float, *, caught_up: bool) -> None:
        """A batch of `size` offsets took `seconds`. `caught_up` says that it left no backlog."""
        warm, self._warm = self._warm, True
        if size == 0 or (caught_up and size < self.size / 2):
            return  # The time of a trickle is all overhead.
        batch = _Batch(size, max(seconds, 0.001))
        self._floor_age += 1
        self._floor = min(self._floor, batch.seconds) if self._floor_age < _FLOOR_LIFETIME else 0.0
        if warm and (restored := self._find_floor(batch)):
            self.size = restored
        else:
            self.size = max(1, round(size * self._factor(batch)))
        # A run's first batch also pays for starting workers, so nothing is compared with it.
        self._previous = batch if warm else None

    @property
    def _goal(self) -> float:
        return max(self._target, _ABOVE_FLOOR * self._floor)

    def _find_floor(self, batch: _Batch) -> int | None:
        """If shrinking has not helped, the size from before it."""
        plateau = self._plateau
        if plateau is None or batch.size > plateau.size or not 0.65 < batch.seconds / plateau.seconds < 1.5:
            self._plateau = batch
        elif batch.size <= plateau.size / 4 and batch.seconds > self._goal:
            self._floor, self._floor_age = min(batch.seconds, plateau.seconds), 0
            return plateau.size
        return None

    def _factor(self, batch: _Batch) -> float:
        ratio = self._goal / batch.seconds
        previous = self._previous
        if ratio <= 1 or previous is None or batch.size < 1.1 * previous.size:
            return min(ratio, _MAX_GROWTH)
        # Fixed costs make growth by the ratio alone slow. The last two batches tell what more records really cost.
        cost = max(batch.seconds - previous.seconds, 1e-9) / (batch.size - previous.size) * batch.size
        return min(max(ratio, min(1 + (self._goal - batch.seconds) / cost, ratio**3)), _MAX_GROWTH)
