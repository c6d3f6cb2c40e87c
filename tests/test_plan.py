"""The pure planning rules."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spark_kafka_source import CheckpointError, OptionError
from spark_kafka_source.losses import Cause
from spark_kafka_source.model import MAX_LONG, OffsetRange, TopicPartition
from spark_kafka_source.options.settings import Limits, TaskSettings
from spark_kafka_source.plan import offsets
from spark_kafka_source.plan.limits import MinimumGate, share
from spark_kafka_source.plan.logs import Logs, batch_end, begins, losses_between
from spark_kafka_source.plan.offsets import Checkpoint
from spark_kafka_source.plan.tasks import PACKED_OFFSETS, to_tasks

ID_A, ID_B = "fGgaLDBeQrmipwfbkZ0O_Q", "-AAAAAAAAAAAAAAAAAAAAQ"
tps = st.builds(TopicPartition, st.sampled_from(["a", "b.c", "d_-"]), st.integers(0, 11))


def numbered(numbers):
    return {TopicPartition("t", n): number for n, number in enumerate(numbers)}


def spans(*sizes):
    return [OffsetRange(tp, 10, 10 + size) for tp, size in numbered(sizes).items()]


def test_the_stored_format():
    text = '{"t": {"0": 12, "1": 7}, "@id:t:fGgaLDBeQrmipwfbkZ0O_Q": {}, "@from:t:1:3": {}}'
    checkpoint = Checkpoint(numbered([12, 7]), {"t": ID_A}, {TopicPartition("t", 1): 3})
    assert offsets.from_json(json.loads(text)) == checkpoint
    assert json.dumps(offsets.to_json(checkpoint)) == text
    assert json.dumps(offsets.initial_json()) == '{"@initial": {}}'


@given(st.dictionaries(tps, st.integers(0, MAX_LONG)), st.dictionaries(tps, st.integers(0, MAX_LONG)))
def test_offsets_survive_json_and_their_text_does_not_depend_on_order(positions, origins):
    ids = {tp.topic: ID_B for tp in positions}
    text = json.dumps(offsets.to_json(Checkpoint(positions, ids, origins)))
    assert offsets.from_json(json.loads(text)) == Checkpoint(positions, ids, origins)
    backwards = (dict(reversed(each.items())) for each in (positions, ids, origins))
    assert json.dumps(offsets.to_json(Checkpoint(*backwards))) == text


@pytest.mark.parametrize("foreign", [{"@future": {}}, {"logOffset": 3}, {"t": {"x": 1}}, {"t": {"0": "1"}}, 7, [1]])
def test_offsets_of_a_later_version_or_another_source_are_refused(foreign):
    with pytest.raises(CheckpointError, match=r"upgrade.*new checkpointLocation"):
        offsets.from_json(foreign)


@pytest.mark.parametrize(
    ("limit", "backlogs", "taken"),
    [
        (10, [101, 11, 1], [8, 1, 1]),
        (10, [93, 10, 0], [9, 1, 0]),
        (20, [17, 15, 1], [10, 9, 1]),
        (1, [5, 5], [1, 1]),
        (22, [30, 14], [14, 7]),
        (5, [0, 0], [0, 0]),
        (MAX_LONG, [5, MAX_LONG - 9], [5, MAX_LONG - 9]),
    ],
)
def test_a_limit_is_shared_as_the_built_in_shares_it(limit, backlogs, taken):
    assert share(numbered(backlogs), limit) == numbered(taken)


@given(st.lists(st.integers(0, 10**12), max_size=30), st.integers(1, 10**12))
def test_every_backlog_progresses_and_the_limit_holds_but_for_that(backlogs, limit):
    taken = list(share(numbered(backlogs), limit).values())
    assert all(min(1, backlog) <= part <= backlog for backlog, part in zip(backlogs, taken, strict=True))
    assert sum(taken) <= limit + len(backlogs)


def test_the_minimum_releases_first_then_on_count_or_on_delay():
    gate = MinimumGate(Limits(max_offsets=None, min_offsets=10, max_delay=60))
    steps = [(1, 0), (9, 1), (10, 2), (9, 61), (9, 62), (9, 63)]
    assert [gate.opens(backlog, now) for backlog, now in steps] == [True, False, True, False, True, False]


@given(
    st.dictionaries(tps, st.integers(0, 9)),
    st.dictionaries(tps, st.lists(st.integers(0, 9), min_size=2, max_size=2).map(sorted)),
    st.sampled_from([{}, {"a": ID_A}, {"a": ID_B}]),
    st.integers(1, 20),
)
def test_every_offset_is_read_once_or_reported_lost(positions, bounds, ids, limit):
    start = Checkpoint(positions, {"a": ID_A})
    logs = Logs(ids, {tp: b[1] for tp, b in bounds.items()}, {tp: b[0] for tp, b in bounds.items()})
    sizes = share({tp: logs.ends[tp] - begin for tp, begin in begins(start, logs).items()}, limit)
    end = offsets.from_json(offsets.to_json(batch_end(start, logs, sizes, after=start)))
    ranges, losses = offsets.ranges_between(start, end), losses_between(start, end)
    for tp in positions.keys() | bounds.keys():
        causes = {loss.cause for loss in losses if loss.tp == tp}
        recreated = tp.topic == "a" and ids.get("a") == ID_B and any(other.topic == "a" for other in bounds)
        position = 0 if recreated else positions.get(tp, 0)
        read = [n for span in ranges if span.tp == tp for n in range(span.start, span.end)]
        removed = [n for x in losses if x.tp == tp and x.cause is Cause.REMOVED for n in range(x.start, x.end)]
        assert removed + read == list(range(position, end.positions.get(tp, 0)))
        assert all(bounds[tp][0] <= n < bounds[tp][1] for n in read)
        assert (Cause.RECREATED in causes) == (recreated and tp in positions)
        assert (Cause.GONE in causes) == (not recreated and tp not in bounds)
        assert (Cause.TRUNCATED in causes) == (tp in bounds and bounds[tp][1] < position)


@pytest.mark.parametrize(
    ("min_tasks", "max_offsets", "sizes", "pieces"),
    [
        (4, None, [4], [[1, 1, 1, 1]]),
        (4, None, [4, 20], [[4], [6, 7, 7]]),
        (4, None, [1, 1000], [[1], [333, 333, 334]]),
        (6, None, [10, 10, 1], [[3, 3, 4], [3, 3, 4], [1]]),
        (10, None, [925, 1018, 598, 383], [[308, 308, 309], [254, 254, 255, 255], [299, 299], [383]]),
        (None, 4, [5], [[2, 3]]),
        (None, 20, [39, 49, 59], [[19, 20], [16, 16, 17], [19, 20, 20]]),
        (4, 20, [39], [[9, 10, 10, 10]]),
        (None, 2**61 + 1, [2**62 + 1], [[2**61, 2**61 + 1]]),
    ],
)
def test_ranges_are_split_where_the_built_in_splits_them(min_tasks, max_offsets, sizes, pieces):
    tasks = to_tasks(spans(*sizes), TaskSettings(min_tasks, None, max_offsets), cores=2)
    assert [(span.tp.partition, span.size) for [span] in tasks] == [(p, n) for p, own in enumerate(pieces) for n in own]


@pytest.mark.parametrize(
    ("sizes", "settings", "count"),
    [
        ([50] * 8, TaskSettings(), 2),
        ([100] * 200, TaskSettings(), 2),
        ([100] * 200, TaskSettings(min_tasks=16), 16),
        ([PACKED_OFFSETS // 2] * 200, TaskSettings(), 100),
        ([PACKED_OFFSETS * 9] * 200, TaskSettings(), 200),
        ([PACKED_OFFSETS * 9] * 200, TaskSettings(max_tasks=7), 7),
        ([50] * 8, TaskSettings(max_tasks=1), 1),
        ([10**6], TaskSettings(), 1),
        ([10**6, 1, 1], TaskSettings(min_tasks=8), 8),
        ([], TaskSettings(min_tasks=8), 0),
    ],
)
def test_small_ranges_are_packed_and_large_ones_are_not(sizes, settings, count):
    assert len(to_tasks(spans(*sizes), settings, cores=2)) == count


@given(
    st.lists(st.integers(0, 300), max_size=20),
    st.builds(TaskSettings, *[st.none() | st.integers(1, 40)] * 3),
    st.integers(1, 8),
)
def test_tasks_cover_every_offset_once_in_order_and_within_their_caps(sizes, settings, cores):
    tasks = to_tasks(spans(*sizes), settings, cores)

    def expand(ranges):
        return [(span.tp, n) for span in ranges for n in range(span.start, span.end)]

    assert sorted(item for task in tasks for item in expand(task)) == expand(spans(*sizes))
    assert {span.tp for task in tasks for span in task} == numbered(sizes).keys()
    assert all(task and expand(task) == sorted(expand(task)) for task in tasks)
    if settings.max_tasks:
        assert len(tasks) <= settings.max_tasks
    else:
        assert len(tasks) >= min(cores, len(sizes))
        assert all(len(expand(task)) <= (settings.max_offsets or PACKED_OFFSETS) for task in tasks)


def test_splitting_into_millions_of_tasks_is_refused():
    with pytest.raises(OptionError, match="maxRecordsPerPartition"):
        to_tasks(spans(10**12), TaskSettings(max_offsets=10), cores=2)
