"""Format 1 of an exactly-once sink's state. Never change these bytes or this checksum: users have them stored."""

import pyarrow as pa

from spark_kafka_source.produce.rows import Records
from spark_kafka_source.transactions.state import (
    Decision,
    Lease,
    Origin,
    Outcome,
    Place,
    Tally,
    Transaction,
    from_record,
)

from ..support.sinks import HEADERS

DECISION = (
    b'{"version":1,"lease":{"producer":7,"epoch":2},"origin":{"query":"q","run":"r","batch":5},"transactions":[{"task":1,'
    b'"id":"s:1.0","lease":{"producer":8,"epoch":3},"tally":{"rows":2,"checksum":9},"first":{"topic":"t","topic_id":null,'
    b'"partition":4,"offset":6},"started":1000}],"tally":{"rows":5,"checksum":1},'
    b'"earlier_rows":3,"former":["p"]}'
)
OUTCOME = b'{"version":1,"lease":{"producer":7,"epoch":2},"lost":[1]}'
CHECKSUM = 11915574401522173921


def test_the_records_open_whole():
    transaction = Transaction(1, "s:1.0", Lease(8, 3), Tally(2, 9), Place("t", None, 4, 6), 1000)
    assert from_record(b"decision", DECISION, "t") == Decision(
        Lease(7, 2), Origin("q", "r", 5), (transaction,), Tally(5, 1), 3, ("p",)
    )
    assert from_record(b"outcome", OUTCOME, "t") == Outcome(Lease(7, 2), (1,))


def test_the_checksum_stays_and_ignores_only_the_order():
    rows = {
        "topic": pa.array(["a", "b", "a"]),
        "key": pa.array([None, b"", b"eight by"]),
        "value": pa.array([b"more than eight bytes \xff", None, b""]),
        "partition": pa.array([None, 0, 3], pa.int32()),
        "headers": pa.array([[("h", None), ("i", b"1")], None, []], HEADERS),
    }
    backwards = {name: column.take([2, 1, 0]) for name, column in rows.items()}
    assert Records(rows, None).checksum() == Records(backwards, None).checksum() == CHECKSUM
    changed = {Records(rows | {name: column.take([1, 2, 0])}, None).checksum() for name, column in rows.items()}
    assert len(changed - {CHECKSUM}) == len(rows)
