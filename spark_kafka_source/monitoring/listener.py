"""`LagListener`: what a query's zkafka sources are doing, told in the user's own process."""

from __future__ import annotations

import logging
from collections.abc import Callable
from datetime import datetime
from typing import Any

from pyspark.sql.streaming.listener import (
    QueryProgressEvent,
    QueryStartedEvent,
    QueryTerminatedEvent,
    StreamingQueryListener,
)

from ..extras import require
from .lag import Lag, Tracker
from .progress import sources_of

_log = logging.getLogger("zkafka.lag")


class LagListener(StreamingQueryListener):
    """Add it with `spark.streams.addListener(LagListener())`.

    After each batch `callback` gets a `Lag` for each zkafka source; without one, that is logged as a line. Losses and
    warnings are logged either way. `prometheus` is True for prometheus-client's default registry, or a registry.
    """

    def __init__(self, callback: Callable[[Lag], object] | None = None, *, prometheus: Any = False) -> None:
        super().__init__()
        self._callback = callback or (lambda lag: _log.info("%s", lag))
        self._trackers: dict[tuple[str, int], Tracker] = {}
        self._metrics = None
        if prometheus:
            require("prometheus_client", "prometheus", "Exporting metrics")
            from .metrics import metrics_in

            self._metrics = metrics_in(None if prometheus is True else prometheus)
        if not _log.hasHandlers():
            _log.addHandler(logging.StreamHandler())
        _log.setLevel(_log.level or logging.INFO)

    def onQueryStarted(self, event: QueryStartedEvent) -> None:
        pass

    def onQueryProgress(self, event: QueryProgressEvent) -> None:
        progress = event.progress
        began_at = datetime.fromisoformat(progress.timestamp).timestamp()
        for index, source in sources_of(progress).items():
            key = (str(progress.runId), index)
            tracker = self._trackers.setdefault(key, Tracker(progress.name or str(progress.id), index))
            if lag := tracker.follow(progress.batchId, began_at, progress.batchDuration / 1000, source):
                for text in lag.changes:
                    _log.info("%s: %s", lag.query, text)
                for text in lag.warnings:
                    _log.warning("%s: %s", lag.query, text)
                if self._metrics:
                    self._metrics.record(key, lag)
                self._callback(lag)

    def onQueryTerminated(self, event: QueryTerminatedEvent) -> None:
        for key in [key for key in self._trackers if key[0] == str(event.runId)]:
            del self._trackers[key]
            if self._metrics:
                self._metrics.forget(key)
