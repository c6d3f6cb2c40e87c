"""`maxBytesPerTrigger` and `targetBatchDuration`."""

import random
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spark_kafka_source.driver import backpressure
from spark_kafka_source.model import TopicPartition
from spark_kafka_source.plan.bytes import offsets_within
from spark_kafka_source.plan.limits import share_exactly
from spark_kafka_source.plan.pacing import FIRST_SIZE, Pacer

from .support.topics import Topic, read_ranges

CAP = 1_000_000


@given(st.lists(st.integers(0, 10**9), min_size=1, max_size=20).filter(any), st.data())
def test_an_exact_share_adds_up_and_starves_nobody(sizes, data):
    backlogs = {TopicPartition("t", n): size for n, size in enumerate(sizes)}
    count = data.draw(st.integers(1, min(sum(sizes), 30)) | st.integers(1, sum(sizes)))
    turns = [share_exactly(backlogs, count, turn * count) for turn in range(len(sizes))]
    assert all(sum(taken.values()) == count for taken in turns)
    for tp, backlog in backlogs.items():
        assert min(backlog, 1) <= max(taken[tp] for taken in turns) <= backlog


@given(
    st.sampled_from([(100, 1000), (1000, 100), (10, 10_000), (0, 500)]), st.integers(0, 200_000) | st.integers(0, 9999)
)
def test_the_cap_holds_wherever_the_record_size_changes(widths, change):
    count = offsets_within(CAP, 10**6, lambda depth, width: widths[depth >= change])
    size = min(count, change) * widths[0] + max(0, count - change) * widths[1]
    assert size < 1.25 * CAP
    assert size > 0.75 * CAP or max(widths) > 10 * min(widths)


def test_a_steady_topic_takes_three_samples_and_a_huge_record_still_passes():
    depths = []
    assert offsets_within(CAP, 10**9, lambda depth, width: depths.append(depth) or 100) == 10_000
    assert depths == [0, 10_000, 5000]
    assert offsets_within(CAP, 10**9, lambda depth, width: 5 * CAP) == 1
    assert offsets_within(CAP, 7, lambda depth, width: 100) == 7


def batch_bytes(run):
    """Of every batch but the last, which is the remainder."""
    sizes = []
    while (end := run.plan()) != run.start:
        rows = [row for task in run.planner.tasks(run.start, end) for row in read_ranges(task, run.settings)]
        sizes.append(sum(len(row["value"]) + len(row["key"] or b"") for row in rows))
        run.start = end
    return sizes[:-1]


@pytest.mark.parametrize(("compression", "per_batch"), [("none", 100), ("zstd", 1000), ("lz4", 3)])
def test_batches_are_near_the_cap_from_the_first_on_and_through_tenfold_changes(kafka, engine, compression, per_batch):
    topic = Topic(kafka, 3)
    producer = topic.producer(**{"compression.type": compression, "batch.num.messages": per_batch})
    for count, width in (2600, 180), (1000, 1980), (2000, 180):
        topic.write(count, 2 * count, 3 * count, width=width, key=bytes(20), producer=producer)
    sizes = batch_bytes(engine(topic, maxBytesPerTrigger=2 * CAP))
    assert len(sizes) >= 7
    assert all(0.75 < size / (2 * CAP) < 1.25 for size in sizes), sizes


def test_a_steady_mix_of_small_and_rare_huge_records(topic, engine):
    rng, producer = random.Random(1), topic.producer(**{"batch.size": 16_384})
    for _ in range(60_000):
        producer.produce(topic.name, bytes(50_000 if rng.random() < 0.01 else 100))
    assert producer.flush(60) == 0
    sizes = batch_bytes(engine(topic, maxBytesPerTrigger=4 * CAP))
    assert all(0.75 < size / (4 * CAP) < 1.25 for size in sizes), sizes


def test_many_partitions_and_topics_of_unlike_records(kafka, engine):
    small, large = Topic(kafka, 60).write(*[100] * 60, width=50), Topic(kafka, 20).write(*[100] * 20, width=2000)
    sizes = batch_bytes(engine(small, subscribe=f"{small.name},{large.name}", maxBytesPerTrigger=CAP))
    assert len(sizes) >= 3
    assert all(0.75 < size / CAP < 1.25 for size in sizes), sizes


def test_records_larger_than_the_cap_pass_one_at_a_time_and_partitions_take_turns(kafka, engine):
    run = engine(Topic(kafka, 3).write(9, 9, 9, width=1000), maxBytesPerTrigger=10)
    assert [run.batch() for _ in range(4)] == [[0], [9], [18], [1]]


def test_the_tightest_limit_wins_in_a_real_query(topic, stream):
    topic.write(400, width=100, per_batch=5).write(200, width=1000, per_batch=5)
    run = stream(topic, maxBytesPerTrigger=60_000, maxOffsetsPerTrigger=300, targetBatchDuration="1m").run()
    assert (run.sizes[0], run.sizes[-2]) == (300, 60)
    assert run.values == list(range(600))


def test_the_planner_times_the_gap_between_sparks_calls(topic, engine, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(backpressure, "time", SimpleNamespace(monotonic=lambda: clock.now))
    run = engine(topic.write(5000), targetBatchDuration="2s")
    sizes = []
    for _ in range(4):
        sizes.append(len(run.batch()))
        clock.now += sizes[-1] * 0.004
    assert sizes == [FIRST_SIZE, 500, 500, 500]


class Simulation:
    """Batches against an endless backlog, on a simulated clock. The target is 10 s."""

    def __init__(self, per_record, fixed=0.0, interval=0.0, noise=0.03, seed=0):
        self.pacer = Pacer(10)
        self.per_record, self.fixed, self.interval, self.noise = per_record, fixed, interval, noise
        self.rng = random.Random(seed)
        self.start_up = 3.0
        self.sizes = []

    def run(self, batches):
        times = []
        for _ in range(batches):
            self.sizes.append(self.pacer.size)
            work = (self.fixed + self.per_record * self.pacer.size) * self.rng.uniform(1 - self.noise, 1 + self.noise)
            times.append(max(work + self.start_up, self.interval))
            self.start_up = 0.0
            self.pacer.observe(self.pacer.size, times[-1], caught_up=False)
        return times


def settled(times):
    return all(7 <= seconds <= 13 for seconds in times)


@pytest.mark.parametrize("fixed", [0, 0.3, 2, 4])
@pytest.mark.parametrize("per_record", [0.1, 0.01, 1e-3, 1e-4, 1e-5])
@pytest.mark.parametrize("change", [4, 1 / 4])
def test_it_settles_in_five_batches_and_follows_a_fourfold_change(per_record, fixed, change):
    for seed in range(10):
        simulation = Simulation(per_record, fixed, seed=seed)
        assert settled(simulation.run(70)[5:])
        simulation.per_record *= change
        assert settled(simulation.run(70)[3:])


def test_a_change_in_mid_batch_is_not_taken_for_a_floor():
    simulation = Simulation(1e-3)
    simulation.run(9)
    for _ in range(2):
        simulation.per_record *= 2
        simulation.run(1)
    assert settled(simulation.run(20))


@pytest.mark.parametrize("noise", [0.03, 0.2, 0.45])
@pytest.mark.parametrize(("fixed", "interval"), [(10, 0), (12, 0), (30, 0), (0.5, 11), (0.5, 30), (0.5, 60)])
def test_overheads_above_the_target_do_not_shrink_batches_to_nothing(fixed, interval, noise):
    for seed in range(10):
        simulation = Simulation(1e-3, fixed, interval, noise, seed)
        times = simulation.run(300)
        # The sink is kept busy for a tenth of the time or more, and the batches do not run away either.
        assert sum(simulation.sizes[20:]) * 1e-3 > 0.1 * sum(times[20:])
        assert max(times) < 3 * (1 + noise) ** 2 * max(fixed, interval)


def test_it_recovers_from_a_very_slow_start():
    pacer = Pacer(0.5)
    for seconds in [30, 10, *[None] * 60]:
        pacer.observe(pacer.size, seconds or 1.5 + 1e-4 * pacer.size, caught_up=False)
    assert pacer.size > 500


def test_idleness_and_trickles_leave_the_size_alone():
    simulation = Simulation(1e-3)
    simulation.run(9)
    size = simulation.pacer.size
    for trickle in 0, 1, 50, 0:
        simulation.pacer.observe(trickle, 600, caught_up=True)
    assert simulation.pacer.size == size
