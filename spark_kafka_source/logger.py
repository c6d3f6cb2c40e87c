"""The source's own log lines. They go to the stderr of the JVM that started the worker."""

import logging

log = logging.getLogger("zkafka")


def configure(level: str) -> None:
    if not log.handlers:
        # Workers have no handler that would let INFO through.
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s zkafka: %(message)s"))
        log.addHandler(handler)
        log.propagate = False
    log.setLevel(level.upper())
