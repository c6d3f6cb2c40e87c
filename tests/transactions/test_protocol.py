import types
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spark_kafka_source import CheckpointError, DataLossError, OptionError
from spark_kafka_source.transactions import protocol
from spark_kafka_source.transactions.names import Names
from spark_kafka_source.transactions.protocol import Plan, must_write
from spark_kafka_source.transactions.state import Lease, Origin, Tally, from_record

from . import simulation
from .simulation import BATCHES, FAULTS, NAMES, World, rows_before

SEEDS = range(250)


def check(world, script=None):
    steps = world.run(script)
    assert world.stopped or world.kafka.visible().keys() == rows_before(BATCHES)
    return steps


def test_each_fault_at_every_step_needs_no_operator():
    for fault in FAULTS:
        for step in range(check(World(protocol, 1), {})):
            check(world := World(protocol, 1), {step: fault})
            assert not world.stopped


def test_random_faults_need_no_operator():
    seen = Counter()
    for seed in SEEDS:
        check(world := World(protocol, seed))
        assert not world.stopped
        seen += world.seen
    assert min(seen["partial"], seen["Inspect"]) > 20


@pytest.mark.parametrize("trouble", [{"steady": False}, {"forgetful": True}])
def test_where_the_truth_is_out_of_reach_it_stops_before_a_row_is_lost_or_doubled(trouble):
    worlds = [World(protocol, seed, **trouble) for seed in SEEDS]
    list(map(check, worlds))
    assert {world.stopped for world in worlds} == {True, False}


@pytest.mark.parametrize(
    ("right", "wrong", "trouble"),
    [
        ("Fate.ABORTED if timed_out else (yield Inspect(each))", "Fate.ABORTED", {}),
        ("Fate.ABORTED if timed_out else (yield Inspect(each))", "Fate.COMMITTED", {}),
        ("(Stage.ABORTED, each.started)", "(Stage.ABORTED, status.started)", {}),
        ("if not (yield Decide(decision)):", "if (yield Decide(decision)) is None:", {}),
        ("    if outcome.lost:", "    if False:", {}),
        ("plan.visible_rows if replay else 0", "0", {}),
        ("return plan.visible_rows > 0", "return True", {}),
        ("if origin.batch < last.batch:", "if False:", {}),
        ("    decision, outcome = yield ReadState()", "    decision, outcome = state", {}),
        ("if replay and {", "if False and {", {"steady": False}),
        ("if fate is Fate.UNKNOWN]", "if False]", {"forgetful": True}),
    ],
)
def test_the_simulation_finds_a_planted_bug(right, wrong, trouble):
    source = Path(protocol.__file__).read_text()
    assert source.count(right) == 1
    if wrong.endswith("= state"):  # The state is read before the id is taken over.
        source = source.replace(
            "    lease = (yield TakeOver", "    state = yield ReadState()\n    lease = (yield TakeOver"
        )
    buggy = types.ModuleType(protocol.__name__)
    buggy.__package__ = protocol.__package__
    exec(source.replace(right, wrong), vars(buggy))
    with pytest.raises(AssertionError, match=r"^(doubled|lost)"):
        [check(World(buggy, seed, **trouble)) for seed in range(3000)]


def test_ten_thousand_batches_use_a_handful_of_ids(monkeypatch):
    monkeypatch.setattr(simulation, "BATCHES", 10_000)
    world = World(protocol, 1)
    world.run_unchecked()
    assert (world.finished, world.kafka.visible().keys() == rows_before(10_000)) == (10_000, True)
    assert len(world.kafka.ids) <= 1 + simulation.TASKS * 6


def planned(last, visible=5, missing=None, former=()):
    return Plan(NAMES, Lease(0, 0), last, Tally(8, 0), visible, missing or {}, former)


LAST = Origin("q", "run", 7)


@pytest.mark.parametrize(
    ("plan", "origin", "error", "message"),
    [
        (planned(LAST), LAST, OptionError, "a second write"),
        (planned(LAST, visible=0), LAST, OptionError, "a second write"),
        (planned(LAST), Origin("q", "new", 6), CheckpointError, "moved back"),
        (planned(LAST, former=("old",)), Origin("old", "new", 9), OptionError, "belongs to the query q"),
        (planned(LAST), Origin(), OptionError, "belongs to the query q"),
        (planned(LAST, missing={2: Tally(3, 0)}), Origin("new", "new", 0), DataLossError, "see 5 .* lack the 3 .* 2"),
        (planned(LAST, missing={2: Tally(3, 0)}), Origin("q", "run", 8), DataLossError, "new kafka.transactional.id"),
        (planned(Origin(), missing={2: Tally(3, 0)}), Origin(), DataLossError, "of a batch write"),
    ],
)
def test_refusals(plan, origin, error, message):
    with pytest.raises(error, match=message):
        must_write(plan, origin, 0)


def test_no_id_of_one_sink_is_anothers():
    assert NAMES.is_task(NAMES.task(12, 3))
    assert not any(map(NAMES.is_task, [NAMES.driver, Names("sink.1").task(0, 0), Names("sink-b").task(0, 0)]))


JSON = st.recursive(st.integers(0, 2) | st.none(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


@given(
    st.sampled_from([b"decision", b"outcome", b"other", None]), st.none() | st.binary() | JSON.map(repr).map(str.encode)
)
def test_a_strangers_record_is_named_as_such(key, value):
    with pytest.raises(CheckpointError, match="that zkafka did not write"):
        from_record(key, value, "t")
