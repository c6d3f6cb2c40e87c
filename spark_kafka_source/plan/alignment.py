"""`alignByTimestamp`: ends a batch at about one record time in every partition.

Kafka tells only where a log first reaches a time. So a record counts as being as late as the latest one before it, and
one without a time goes with those before it. Each question is one round trip, for all partitions at once.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..model import MAX_LONG, Found, OffsetRange, TopicPartition
from . import limits

Ask = Callable[[int], Mapping[TopicPartition, Found]]  # From a time to each partition's first record that reaches it.

MOST_QUESTIONS = 100  # A steady topic takes two or three, and a burst far from the last batch's end a few dozen.
_FULL_ENOUGH = 0.95
_LARGEST_STRIDE = 1024  # Times the last one, while nothing says how far to go.


class Pace(NamedTuple):
    """Where the last batch ended, and how many milliseconds it took in. It only saves questions."""

    time: int = 0
    span: int = 1000


class Aligned(NamedTuple):
    sizes: limits.Sizes
    pace: Pace


class _Cut(NamedTuple):
    time: int  # The latest that gives these sizes, if it is below the limit.
    sizes: limits.Sizes
    total: int


def align(backlogs: Sequence[OffsetRange], limit: int, ask: Ask, pace: Pace, precision: int = 1) -> Aligned:
    """From 95% of `limit` offsets to all of it. Records within `precision` milliseconds share the last room."""
    whole = {span.tp: span.size for span in backlogs}
    if sum(whole.values()) <= limit:
        return Aligned(whole, pace)
    first: _Cut | None = None  # The earliest that fits, or the latest that is empty.
    low, high = _Cut(-1, dict.fromkeys(whole, 0), 0), _Cut(MAX_LONG, whole, sum(whole.values()))
    time = pace.time
    for question in range(MOST_QUESTIONS):
        found = ask(time)
        sizes = {span.tp: _before(span, found[span.tp]) for span in backlogs}
        if (total := sum(sizes.values())) > limit:
            high = _Cut(time, sizes, total)
        else:
            following = min(found[span.tp].timestamp for span in backlogs if sizes[span.tp] < span.size)
            low = _Cut(min(max(time, following), high.time - 1), sizes, total)
            first = low if first is None or not total else first
        if (limit and low.total >= _FULL_ENOUGH * limit) or high.time - low.time <= precision:
            break
        time = _next_time(first, low, high, limit, pace, question)
    room = 0 if low.total >= _FULL_ENOUGH * limit else limit - low.total
    rest = limits.share_exactly({tp: max(0, high.sizes[tp] - low.sizes[tp]) for tp in whole}, room, 0)
    sizes = {tp: size + rest[tp] for tp, size in low.sizes.items()}
    reached = max(low.time, 0)
    return Aligned(sizes, Pace(reached, max(1, reached - first.time) if first else pace.span))


def _before(span: OffsetRange, found: Found) -> int:
    return span.size if found.offset < 0 else min(max(found.offset - span.start, 0), span.size)


def _next_time(first: _Cut | None, low: _Cut, high: _Cut, limit: int, pace: Pace, question: int) -> int:
    if first is None:
        return 0  # Even the last batch's end is too far, as when a partition is new.
    aim = (1 + _FULL_ENOUGH) / 2 * limit
    if high.time == MAX_LONG:
        covered = low.time - first.time
        if low.total > first.total:
            stride = min(covered * (aim - low.total) / (low.total - first.total), covered * _LARGEST_STRIDE)
            stride = max(stride, covered >> max(0, 8 - question))  # Thinning records must not slow it for long.
        else:
            # From the middle of a log, the first questions all fall before the batch's start.
            stride = max(pace.span << min(2 * question, 63), covered * _LARGEST_STRIDE)
    elif question % 3 == 2 or question > 12:
        stride = (high.time - low.time) // 2
    else:
        stride = (high.time - low.time) * (aim - low.total) / (high.total - low.total)
    return min(low.time + max(1, int(stride)), high.time - 1)
