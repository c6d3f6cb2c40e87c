"""The protocol on a real broker, with each crash placed by hand."""

import json
from contextlib import suppress

import pyspark
import pytest

from spark_kafka_source import AccessError, CheckpointError, ClusterError, DataLossError, OptionError
from spark_kafka_source.cli.main import main
from spark_kafka_source.transactions import requests as r

from ..support.exact import Sink, rows_of
from ..support.secured import PASSWORD
from ..support.sinks import consumed
from ..support.topics import Topic
from ..support.waiting import wait_for

TIMEOUT = "kafka.transaction.timeout.ms"


@pytest.fixture
def sink(topic):
    return Sink(topic)


def half_committed(sink, batch=0):
    """The driver dies after committing task 0. Returns both transactions."""
    request, _ = sink.commit_until(sink.prepare(batch), r.Commit)
    sink.ask(r.Commit(request.transactions[:1]))
    return request.transactions


def test_rows_appear_at_the_commit_and_a_replay_writes_nothing(sink):
    messages = sink.prepare(0)
    assert (sink.visible(), len(consumed(sink.topic, "read_uncommitted"))) == ([], 4)
    sink.writer.commit(messages)
    sink.restart().write(0, other=True)
    sink.write(1)
    assert (sink.visible(), len(consumed(sink.topic, "read_uncommitted"))) == (rows_of(0, 1), 8)


@pytest.mark.parametrize("step", [r.Describe, r.Decide, r.Commit, r.ListOpen, r.Record])
def test_a_driver_that_freezes_at_any_step_and_wakes_beside_its_successor(sink, step):
    sink.write(0)
    _, wake = sink.commit_until(sink.prepare(1), step)
    sink.restart().write(1)
    messages = sink.prepare(2)
    with suppress(ClusterError, CheckpointError):
        wake()
    sink.writer.commit(messages)
    assert sink.visible() == rows_of(0, 1, 2)


@pytest.mark.parametrize("step", [r.Describe, r.Decide])
def test_a_replaced_driver_cannot_decide(sink, step):
    _, wake = sink.commit_until(sink.prepare(0), step)
    sink.restart().plan()
    with pytest.raises(CheckpointError, match="Another writer has taken over"):
        wake()
    assert sink.visible() == []


def test_the_log_tells_a_committed_transaction_from_an_aborted_one_once_their_ids_were_taken(sink):
    sink.ask(r.TakeOver([each.id for each in half_committed(sink)]))
    sink.restart().write(0)
    assert (sink.visible(), len(consumed(sink.topic, "read_uncommitted"))) == (rows_of(0), 6)


def test_a_transaction_that_times_out_after_the_decision_is_written_again_if_it_matches(topic):
    sink = Sink(topic, **{TIMEOUT: 4000})
    half_committed(sink)
    wait_for(lambda: not sink.ask(r.ListOpen()))
    with pytest.raises(DataLossError, match=r"see 2 rows of batch 0 .* lack the 2 of the tasks 1.* other rows"):
        sink.restart().write(0, other=True)
    with pytest.raises(DataLossError, match="lack the 2"):
        sink.restart().write(0, tasks=1)
    sink.restart().write(0)
    assert sink.visible() == rows_of(0)


def test_a_batch_that_was_lost_whole_is_written_anew_with_any_rows(sink):
    request, wake = sink.commit_until(sink.prepare(0), r.Commit)
    sink.ask(r.TakeOver([each.id for each in request.transactions]))
    with pytest.raises(ClusterError, match="writes them again at its next start"):
        wake()
    sink.restart().write(0, tasks=1, other=True)
    assert sink.visible() == [5, 6]


def test_where_the_records_are_gone_too_it_stops_and_a_new_id_goes_on(sink):
    sink.ask(r.TakeOver([each.id for each in half_committed(sink)]))
    sink.topic.delete_before(2)
    for _ in range(2):
        with pytest.raises(DataLossError, match=r"no longer shows .* task 0, 2 rows, from .* offset 0\. .* new kafka"):
            sink.restart().plan()
    Sink(sink.topic).write(0)
    assert sink.visible() == rows_of(0)


def test_a_transaction_that_ended_before_the_decision_fails_the_batch_whole(sink):
    messages = sink.prepare(0)
    sink.ask(r.TakeOver([messages[1].report.transaction.id]))
    with pytest.raises(ClusterError, match="nothing of batch 0"):
        sink.writer.commit(messages)
    sink.writer.abort(messages)
    assert (sink.visible(), sink.ask(r.ListOpen())) == ([], [])


@pytest.mark.parametrize("second", [1, 0], ids=["speculation", "a retried stage"])
def test_of_two_attempts_only_the_reported_one_is_committed(sink, second):
    messages = sink.prepare(0)
    sink.task(0, 1, attempt=second)
    sink.writer.commit(messages)
    assert (sink.visible(), sink.ask(r.ListOpen())) == (rows_of(0), [])


def test_a_task_whose_id_is_taken_fails_and_one_that_fails_frees_readers(topic):
    sink = Sink(topic, **{"kafka.linger.ms": 0})
    sink.plan()
    with pytest.raises(ZeroDivisionError):
        sink.task(0, 0, then=lambda: 1 / 0)
    assert sink.ask(r.ListOpen()) == []
    sink = Sink(topic)
    sink.plan()
    with pytest.raises(ClusterError, match="The transaction has ended"):
        sink.task(0, 0, then=lambda: sink.ask(r.TakeOver([sink.names.task(0, 0)])))


def test_a_restart_with_fewer_tasks_frees_readers_at_once_and_leaves_other_sinks_alone(sink):
    neighbour = Sink(Topic(sink.topic.kafka), sink.names.sink + "-b")
    theirs = neighbour.prepare(0)
    sink.prepare(0, tasks=3)
    sink.topic.write(1)
    assert sink.visible() == []
    sink.restart().plan()
    assert sink.visible() == [0]
    neighbour.writer.commit(theirs)


def test_a_second_write_is_refused_in_a_replay_too_and_so_is_a_checkpoint_that_went_back(sink):
    for _ in range(2):
        sink.restart().write(1)
        with pytest.raises(OptionError, match="a second write"):
            sink.write(1, other=True)
    with pytest.raises(CheckpointError, match="moved back"):
        sink.restart().write(0)
    assert sink.visible() == rows_of(1)


def test_a_batch_that_was_planned_anew_under_the_same_number_is_no_replay(sink, warnings):
    sink.write(0)
    with pytest.raises(CheckpointError, match=r"with 4 rows, and is now given 6 .* moved back"):
        sink.restart().write(0, tasks=3)
    sink.restart().write(0, other=True)
    assert "has other values" in warnings()


def test_two_queries_that_are_told_only_their_batch_cannot_share_an_id(topic):
    sink = Sink(topic, batchId=0)
    sink.write(None)
    sink.restart().write(None)
    with pytest.raises(CheckpointError, match="two queries share"):
        sink.restart().write(None, other=True)
    assert sink.visible() == rows_of(0)


def test_connect_on_spark_4_2_needs_a_number_for_every_write_and_replays_within_one_session(topic, monkeypatch):
    monkeypatch.setattr(pyspark, "__version__", "4.2.1")
    plain, numbered = Sink(topic), Sink(topic, batchId=0)
    plain.connect = numbered.connect = True
    with pytest.raises(OptionError, match="give each write a higher batchId"):
        plain.write(None)
    numbered.write(None)
    numbered.write(None)
    with pytest.raises(CheckpointError, match="not the same"):
        numbered.write(None, other=True)
    assert numbered.visible() == rows_of(0)
    monkeypatch.setattr(pyspark, "__version__", "4.3.0")
    plain.write(None, tasks=1, other=True)
    assert plain.visible() == sorted([*rows_of(0), 5, 6])


def test_a_new_checkpoint_starts_anew_and_the_old_query_is_then_refused(sink):
    sink.write(5)
    sink.query = "new"
    sink.restart().write(0)
    sink.query = "query"
    with pytest.raises(OptionError, match="belongs to the query new"):
        sink.restart().write(5)
    assert sink.visible() == rows_of(0, 5)


def test_the_next_plain_write_finishes_one_that_was_cut_short(sink):
    half_committed(sink, None)
    sink.write(None, tasks=1, other=True)
    assert sink.visible() == [0, 1, 5, 6, 10, 11]


def test_batches_reuse_their_ids_and_the_state_is_found_behind_many_other_records(sink):
    for batch in range(12):
        sink.write(batch)
    _, outcome = sink.ask(r.ReadState())
    for _ in range(30):
        sink.ask(r.Record(outcome._replace(lease=outcome.lease._replace(epoch=999))))
    assert sink.ask(r.ReadState())[1] == outcome
    listed = sink.topic.kafka.admin.list_transactions()
    ids = {each.transactional_id for found in listed.values() for each in found}
    assert {name for name in ids if name.startswith(sink.names.sink)} == {
        sink.names.driver,
        *(sink.names.task(n, 0) for n in (0, 1)),
    }


def test_lost_replies_at_every_request(topic, proxy):
    sink = Sink(topic, **{"kafka.bootstrap.servers": proxy.servers})
    apis = "InitProducerId", "AddPartitionsToTxn", "Produce", "EndTxn", "DescribeTransactions", "ListTransactions"
    for batch in range(2):
        proxy.swallowed.update(apis)
        messages = sink.prepare(batch)
        proxy.swallowed.update(apis)
        sink.writer.commit(messages)
    assert sink.visible() == rows_of(0, 1)


def test_a_state_topic_that_was_not_compacted_or_is_newer(sink):
    state = Topic(sink.topic.kafka, name=sink.names.topic)
    sink.write(0)
    state.delete_before(state.ends()[0])
    with pytest.raises(CheckpointError, match=r"needs cleanup\.policy=compact"):
        sink.plan()
    state.kafka.produce(state.name, [json.dumps({"version": 2})])
    with pytest.raises(CheckpointError, match=r"in format 2.* Upgrade"):
        sink.plan()


def test_a_cluster_that_cannot_do_it_says_so_before_any_record(topic, proxy):
    with pytest.raises(ClusterError, match=r"transaction\.max\.timeout\.ms"):
        Sink(topic, **{TIMEOUT: "1h"}).plan()
    proxy.limit_versions(FindCoordinator=3)
    with pytest.raises(ClusterError, match=r"Kafka 3\.0.* remove kafka\.transactional\.id"):
        Sink(topic, **{"kafka.bootstrap.servers": proxy.servers}).plan()


def test_each_missing_right_is_named_before_any_record(secured):
    login = {"kafka.sasl.mechanism": "PLAIN", "kafka.sasl.username": "alice", "kafka.sasl.password": PASSWORD}
    sink = Sink(Topic(secured), **secured.options("SECURE"), **login)
    state, name = sink.names.topic, sink.names.sink

    def refusal():
        try:
            sink.restart().write(0)
        except AccessError as error:
            return str(error)
        return "none"

    for words, grant in [
        ("Write on all transactional ids", ("WRITE", name, "TRANSACTIONAL_ID", "PREFIXED")),
        (f"'{state}'. Grant this client Describe and Read", ("READ", state)),
        ("Not authorised to create", ("CREATE", state)),
        (f"'{state}' partition 0. Grant this client Write", ("WRITE", state)),
        (f"'{sink.topic.name}'. Grant this client Write", ("WRITE", sink.topic.name)),
    ]:
        wait_for(lambda words=words: words in refusal(), state=refusal)
        assert sink.topic.ends() == {0: 0}
        secured.allow("alice", *grant)
    wait_for(lambda: refusal() == "none")
    assert sink.visible() == rows_of(0)


def test_the_doctor_lists_open_transactions_and_touches_none(sink, capsys):
    sink.write(3)
    messages = sink.prepare(4)
    arguments = ["doctor", "--sink", "--json", *(f"-o{name}={value}" for name, value in sink.options.items())]
    main(arguments)
    checks = {check["subject"]: check for check in json.loads(capsys.readouterr().out)["checks"]}
    assert "batch 3 of query query" in checks["Sink state"]["detail"]
    assert f"{sink.topic.name}-0" in checks[sink.names.task(1, 0)]["detail"]
    assert checks[f"topic {sink.topic.name}"]["ok"]
    sink.writer.commit(messages)
    assert main([*arguments, "-okafka.acks=1"]) == 2
    assert main([*arguments, "-ovalueFormat=avro", "-ovalueSchema={bad"]) == 2
