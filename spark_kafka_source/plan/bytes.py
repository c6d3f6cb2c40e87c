"""`maxBytesPerTrigger`: how many offsets hold that many bytes. Kafka cannot say, so the backlog is sampled."""

from collections.abc import Callable, Mapping
from itertools import pairwise

_MAX_SAMPLES = 16
_TOLERANCE = 0.08  # Of the cap, for any one stretch between two samples.


def offsets_within(cap: int, most: int, bytes_per_offset: Callable[[int], float]) -> int:
    """From 1 to `most`. `bytes_per_offset(n)` samples the place where a batch of n offsets would end.

    A steady topic takes two samples, one at each end. Where they differ, the change is found by bisection.
    """
    samples = {0: max(bytes_per_offset(0), 1.0)}
    while True:
        count = max(1, min(most, _solve(samples, cap)))
        depth = _next_depth(samples, count, cap)
        if depth is None or depth in samples or len(samples) == _MAX_SAMPLES:
            return count
        samples[depth] = max(bytes_per_offset(depth), 1.0)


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
    if max(samples) < 0.98 * count:
        return count
    doubts = [
        (abs(samples[low] - samples[high]) * (high - low) / 2, min((low + high) // 2, max(count, 2 * low)))
        for low, high in pairwise(sorted(samples))
        if low < count
    ]
    doubt, depth = max(doubts, default=(0, 0))
    return depth if doubt > _TOLERANCE * cap else None
