"""What a query's source and its exactly-once sink must know of each other.

Spark lets them share nothing. So the sink's tasks leave a mark on their host, for which the source's tasks look.
"""

import re
from contextlib import suppress
from functools import cache

from pyspark import TaskContext

from .. import files
from ..errors import OptionError
from ..failover.when_active import FAILOVER_SETTING
from ..logger import log
from ..model import Isolation
from ..options.choices import GroupMode
from ..options.reading import ReadSettings

QUERY_ID = "sql.streaming.queryId"
_NOT_WITH_FAILOVER = (
    "kafka.transactional.id cannot be combined with groupMode=failover. After a crash, the standby goes on from the "
    "group's offsets, and would write again a batch that the sink had committed just before. Remove one of the two."
)


def spark_setting(name: str) -> str | None:
    """Only a task can see them, and only those that were set."""
    context = TaskContext.get()
    return context.getLocalProperty(name) if context else None


def id_in_job_tags(prefix: str) -> str | None:
    """The UUID that follows `prefix`, a regular expression."""
    found = re.search(prefix + "([0-9a-f-]{36})", spark_setting("spark.job.tags") or "")
    return found[1] if found else None


def run_id() -> str | None:
    """Where Spark does not tell it, the session stands in, since each run has one of its own."""
    return spark_setting("sql.streaming.runId") or id_in_job_tags("spark-session-")


def sink_is_exactly_once() -> None:
    if spark_setting(FAILOVER_SETTING):
        raise OptionError(_NOT_WITH_FAILOVER)
    if run := _run():
        with suppress(OSError):
            files.scratch("exactly-once", run[0]).write_text(run[1])


def check_source(reading: ReadSettings) -> None:
    mode, marked = reading.group and reading.group.mode, None
    if not (run := _run()):
        return
    with suppress(OSError):
        marked = files.scratch("exactly-once", run[0]).read_text()
    if marked != run[1]:
        return
    if mode is GroupMode.FAILOVER:
        raise OptionError(_NOT_WITH_FAILOVER)
    if mode is GroupMode.MEMBER:
        _warn_once(
            "This query writes exactly once, but its source has groupMode=member. If it dies between the sink's commit "
            "and the group's, the next owner of its partitions writes that batch again."
        )
    if reading.isolation is Isolation.READ_UNCOMMITTED:
        _warn_once(
            "This query writes exactly once, but its source also reads the records of aborted transactions. "
            "Set kafka.isolation.level to read_committed."
        )


def _run() -> tuple[str, str] | None:
    query = spark_setting(QUERY_ID)
    return (query, run_id() or "") if query else None


@cache
def _warn_once(text: str) -> None:
    log.warning("%s", text)
