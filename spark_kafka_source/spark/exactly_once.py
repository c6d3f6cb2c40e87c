"""Where the exactly-once protocol meets Spark: planning, a task, and the commit."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import pyspark
from pyspark import TaskContext
from pyspark.sql.datasource import WriterCommitMessage

from ..errors import OptionError, ZKafkaError
from ..logger import log
from ..options.sink import SinkSettings
from ..produce.rows import Records
from ..transactions import broker, protocol
from ..transactions.names import Names
from ..transactions.protocol import Plan, Report
from ..transactions.state import NOTHING, UNNAMED, Origin, Tally
from ..transactions.task import tally_of, write_open
from . import pairing
from .pairing import spark_setting

_ABANDON_SECONDS = 10  # It must not keep the user from the error for long.
_SET_BY_A_STREAM = "spark.sql.streaming.internal.stateStore.partitions"
_GIVE_THE_BATCH = 'In foreachBatch, write the function\'s own DataFrame with .option("batchId", batch_id).'


@dataclass
class Message(WriterCommitMessage):
    report: Report


def plan(settings: SinkSettings) -> Plan:
    assert settings.producer.transactions
    steps = protocol.recover(Names(settings.producer.transactions.id))
    return broker.run(steps, settings.connection, settings.producer, settings.producer.max_block)


def write(settings: SinkSettings, planned: Plan, pieces: Iterable[Records]) -> Message:
    context, origin = TaskContext.get(), _origin(settings.batch_id)
    assert context
    pairing.sink_is_exactly_once()
    task, transaction = context.partitionId(), None
    if protocol.must_write(planned, origin, task):
        transaction = write_open(settings.connection, settings.producer, task, context.attemptNumber(), pieces)
        tally = transaction.tally if transaction else NOTHING
    else:  # It must run to its end anyway, or a stateful query's state would not be updated.
        tally = reduce(Tally.plus, map(tally_of, pieces), NOTHING)
    return Message(Report(planned, origin, tally, transaction))


def commit(settings: SinkSettings, messages: Sequence[WriterCommitMessage | None]) -> None:
    reports = [each.report for each in messages if isinstance(each, Message)]
    assert len(reports) == len(messages)
    broker.run(protocol.commit(reports), settings.connection, settings.producer, settings.producer.delivery_timeout)


def abort(settings: SinkSettings, planned: Plan | None, messages: Sequence[WriterCommitMessage | None]) -> None:
    """A stream's writer has no plan at this point, unless a task has returned it."""
    planned = planned or next((each.report.plan for each in messages if isinstance(each, Message)), None)
    if planned:
        try:
            broker.run(protocol.abandon(planned), settings.connection, settings.producer, _ABANDON_SECONDS)
        except ZKafkaError as error:
            log.warning("Transactions may stay open until the next start, or their timeout. %s", error)


def _unmarked_operation() -> str | None:
    """Spark 4.2 runs a Connect client's foreachBatch in the client's own session, where it looks like a plain write."""
    if not pyspark.__version__.startswith("4.2."):
        return None
    return pairing.id_in_job_tags("SparkConnect_OperationTag_.*?_Operation_")


def _origin(given_batch: int | None) -> Origin:
    query, batch = spark_setting(pairing.QUERY_ID), spark_setting("streaming.sql.batchId")
    run = pairing.run_id()
    if query and batch and run:
        return Origin(query, run, int(batch))
    if operation := _unmarked_operation():
        if given_batch is None:
            raise OptionError(
                "Under Spark Connect, Spark 4.2 does not tell a write whether it belongs to a micro-batch, so a replay "
                f"could be written twice. {_GIVE_THE_BATCH} Outside a stream, give each write a higher batchId."
            )
        # That session outlives a query's restart, so any write may be a replay.
        return Origin(UNNAMED, operation, given_batch)
    if given_batch is None and not (query and batch) and not spark_setting(_SET_BY_A_STREAM):
        return Origin()
    if given_batch is None or not run:
        raise OptionError(
            "Spark does not tell this write which micro-batch it belongs to, as under Spark Connect, so a replay would "
            f"be written twice. {_GIVE_THE_BATCH}"
        )
    return Origin(UNNAMED, run, given_batch)
