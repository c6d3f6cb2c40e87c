"""`drain(query)`: the graceful way to stop a query."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pyspark.sql import SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from ..driver.mailbox import request_drain
from ..errors import ClusterError, ZKafkaError
from ..plan.offsets import run_tokens

if TYPE_CHECKING:
    from pyspark.sql.streaming.query import StreamingQuery

REQUEST_OPTION = "zkafka.internal.drain"
_POLL_SECONDS = 0.1


def drain(query: StreamingQuery, timeout: float = 300.0, spark: SparkSession | None = None) -> None:
    """Let the running batch finish, commit it, leave the consumer group, and stop the query.

    `timeout` is in seconds, and must cover that batch and the trigger's interval. `spark` is the query's session, if
    it is not the active one. A query that has ended is left alone, or its error raised.
    """
    give_up_at = time.monotonic() + timeout
    while query.lastProgress is None:
        if query.awaitTermination(_POLL_SECONDS):  # type: ignore[arg-type]
            return
        if time.monotonic() > give_up_at:
            raise _timed_out(timeout)
    sources = json.loads(query.lastProgress.json)["sources"]
    tokens = [token for source in sources for token in run_tokens(source.get("latestOffset"))]
    if not tokens:
        raise ZKafkaError('This query does not read from format("zkafka"). Stop it with query.stop().')
    failures = []
    for token in tokens:
        request = {"token": token, "seconds": max(0.0, give_up_at - time.monotonic())}
        reader = (spark or SparkSession.active()).read.format("zkafka").option(REQUEST_OPTION, json.dumps(request))
        failure = reader.load().schema[0].metadata.get("failure")
        if failure is None:
            raise _timed_out(timeout)
        failures.append(failure)
    query.stop()
    if any(failures):
        raise ClusterError(f"The query has stopped, but its last batch is not committed. {' '.join(failures)}")


def serve(options: Mapping[str, str]) -> StructType:
    """Runs in a worker on the driver's host. A schema is all that it can return, so the answer goes in one."""
    request = json.loads(options[REQUEST_OPTION])
    failure = request_drain(request["token"], request["seconds"])
    return StructType([StructField("drained", StringType(), metadata={} if failure is None else {"failure": failure})])


def _timed_out(timeout: float) -> ZKafkaError:
    return ZKafkaError(
        f"The query did not drain within {timeout:g} s, and has not been stopped. It may have left its group and be "
        "reading nothing, so call drain again, with a timeout that covers a batch and the trigger's interval, "
        "or call query.stop()."
    )
