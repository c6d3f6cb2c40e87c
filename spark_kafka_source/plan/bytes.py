"""`maxBytesPerTrigger`: how many offsets hold that many bytes. Kafka cannot say, so the backlog is sampled."""

from collections.abc import Callable, Mapping
from itertools import pairwise

_MAX_SAMPLES = 24  # Each is a round trip before the batch can start.
_TOLERANCE = 0.08  # Of the cap, for any one stretch between two samples.
_ALIKE = 0.05  # Samples that differ by less are taken for a steady topic.


def offsets_within(cap: int, most: int, bytes_per_offset: Callable[[int, int], float]) -> int:
    """From 1 to `most`. `bytes_per_offset(n, width)` samples that many offsets around where a batch of n would end.

    A steady topic takes three samples: both ends and the middle. Where they differ, the change is found by bisection.
    """
    samples = {0: max(bytes_per_offset(0, 0), 1.0)}
    while True:
        count = max(1, min(most, _solve(samples, cap)))
        depth = _next_depth(samples, count, cap)
        if depth is None or depth in samples or len(samples) == _MAX_SAMPLES:
            return count
        # Enough records to average over, but never so many as to blur a change that is being located.
        width = min(count // 16, min(abs(depth - other) for other in samples))
        samples[depth] = max(bytes_per_offset(depth, width), 1.0)


def _solve(samples: Mapping[int, float], cap: float) -> int:
    """Each sample stands for the offsets that are nearer to it than to another."""
    depths = sorted(samples)
    reached = 0.0
    for depth, following in pairwise(depths):
        edge = (depth + following) / 2
        if (size := (edge - reached) * samples[depth]) >= cap:
            return int(reached + cap / samples[depth])
        cap -= size
        reached = edge
    return int(reached + cap / samples[depths[-1]])


def _next_depth(samples: Mapping[int, float], count: int, cap: int) -> int | None:
    # These shares of the batch trade samples for accuracy. The tests hold them to 25% of the cap.
    if max(samples) < 0.98 * count:
        return count
    within = sorted(depth for depth in samples if depth <= 1.25 * count)
    values = [samples[depth] for depth in within]
    spread = max(values) - min(values)
    differ = spread > _ALIKE * max(values)
    # Samples that go up and down come from mixed sizes. There is no change to find, so cover the batch evenly.
    mixed = differ and sum(abs(a - b) for a, b in pairwise(values)) > 1.2 * spread
    low, high = max(pairwise(sorted({*within, count})), key=lambda gap: gap[1] - gap[0])
    if high - low > max(1, count * (0.07 if mixed else 0.15 if differ else 0.6)):
        return (low + high) // 2
    if mixed:
        return None
    doubts = [
        (abs(samples[low] - samples[high]) * (high - low) / 2, min((low + high) // 2, max(count, 2 * low)))
        for low, high in pairwise(sorted(samples))
        if low < count
    ]
    doubt, depth = max(doubts, default=(0, 0))
    return depth if doubt > _TOLERANCE * cap else None
