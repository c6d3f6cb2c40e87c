import bisect
import random
import statistics
from itertools import accumulate

import pytest

from spark_kafka_source.model import Found, OffsetRange, TopicPartition
from spark_kafka_source.plan.alignment import MOST_QUESTIONS, Pace, align

NOW, HOUR = 1_767_225_600_000, 3_600_000


def steady(rng, count, hours=24):
    return sorted(NOW + rng.randrange(hours * HOUR) for _ in range(count))


SHAPES = {
    "steady": lambda rng: steady(rng, 3000),
    "thin": lambda rng: steady(rng, 5),
    "empty": lambda rng: [],
    "idle early": lambda rng: steady(rng, 500, 1),
    "bursts": lambda rng: sorted(at + rng.randrange(50) for at in steady(rng, 4) for _ in range(400)),
    "one millisecond": lambda rng: sorted(steady(rng, 50) + [NOW + HOUR] * 2000),
    "out of order": lambda rng: [at + rng.randrange(600_000) for at in steady(rng, 1000)],
    "some missing": lambda rng: [rng.choice([at, at, -1]) for at in steady(rng, 600)],
    "all missing": lambda rng: [-1] * 700,
    "far future": lambda rng: [*steady(rng, 300), 2**62, *steady(rng, 300)],
    "years apart": lambda rng: sorted(rng.randrange(NOW) for _ in range(300)),
}


def backfill(logs, limit, late=None):
    """Checks each batch, and returns how many questions each took. `late` appears after five batches."""
    positions, pace, asked = dict.fromkeys(logs, 0), Pace(), []
    while True:
        if len(asked) == 5 and late:
            logs, positions = logs | late, positions | dict.fromkeys(late, 0)
        reached = {tp: list(accumulate(times, max)) for tp, times in logs.items()}
        backlogs = [OffsetRange(tp, at, len(logs[tp])) for tp, at in positions.items()]
        if not (backlog := sum(span.size for span in backlogs)):
            return asked
        asked.append(0)

        def ask(time, reached=reached):
            asked[-1] += 1
            places = {tp: bisect.bisect_left(times, time) for tp, times in reached.items()}
            return {tp: Found(n, reached[tp][n]) if n < len(reached[tp]) else Found(-1, -1) for tp, n in places.items()}

        sizes, pace = align(backlogs, limit, ask, pace)
        assert min(backlog, 0.95 * limit) <= sum(sizes.values()) <= limit
        assert all(0 <= sizes[span.tp] <= span.size for span in backlogs)
        positions = {tp: at + sizes[tp] for tp, at in positions.items()}
        latest_read = max(reached[tp][at - 1] for tp, at in positions.items() if sizes[tp])
        assert all(latest_read <= reached[tp][at] for tp, at in positions.items() if at < len(logs[tp]))


@pytest.mark.parametrize("seed", range(40))
def test_no_record_is_read_before_an_earlier_one_of_another_partition(seed):
    rng = random.Random(seed)
    shapes = [list(SHAPES)[seed % len(SHAPES)], *rng.choices(list(SHAPES), k=3)]
    logs = {TopicPartition(shape, n): SHAPES[shape](rng) for n, shape in enumerate(shapes)}
    late = {TopicPartition("new", 0): steady(rng, 400)} if seed % 2 else None
    assert max(backfill(logs, rng.choice([37, 200, 1000]), late)) < MOST_QUESTIONS


def test_a_limit_below_the_number_of_partitions_makes_progress():
    assert len(backfill({TopicPartition("t", n): [NOW, NOW, NOW + n] for n in range(5)}, 1)) == 15


def test_a_steady_topic_takes_few_questions():
    rng = random.Random(1)
    logs = {TopicPartition("t", n): steady(rng, rng.choice([10, 100, 5000])) for n in range(30)}
    assert statistics.median(backfill(logs, 2000)) <= 4
