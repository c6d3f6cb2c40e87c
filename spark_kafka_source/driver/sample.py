"""A few of a topic's keys or values, to infer a schema from."""

from contextlib import closing
from dataclasses import replace

from ..client.cluster import Cluster
from ..fetch.prefetch import prefetch
from ..model import OffsetRange
from ..options.connection import ConnectionSettings
from ..options.reading import ReadSettings
from ..plan.limits import representatives
from ..records.decoder import decode
from .lookup import OffsetLookup

_OFFSETS = 1000  # At each end of the logs.
# These keep `load()` quick on a topic with many partitions or huge records.
_PARTITIONS = 16
_MAX_BYTES = 16 << 20


def sample(connection: ConnectionSettings, reading: ReadSettings, column: str) -> list[bytes]:
    """The newest and the oldest, whatever the read's own bounds."""
    with closing(Cluster(connection)) as cluster:
        logs = OffsetLookup(cluster, reading).log_bounds()
    tps = representatives({tp: end - logs.firsts[tp] for tp, end in logs.ends.items()}, _PARTITIONS)
    each = _OFFSETS // max(len(tps), 1)
    whole = [OffsetRange(tp, logs.firsts[tp], logs.ends[tp], logs.ids.get(tp.topic)) for tp in tps]
    newest = [span._replace(start=max(span.start, span.end - each)) for span in whole]
    oldest = [span._replace(end=min(span.start + each, span.end - each)) for span in whole if span.size > each]
    values: list[bytes] = []
    for ranges in newest, oldest:
        size = 0
        with closing(prefetch(ranges, connection, replace(reading, fail_on_data_loss=False))) as chunks:
            for rows in decode(chunks, replace(reading.decode, columns=(column,))):
                values += rows[column].drop_null().to_pylist()
                if (size := size + rows.nbytes) > _MAX_BYTES // 2:
                    break
    return values
