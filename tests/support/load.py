"""Continuous load of numbered records."""

import threading


class Load:
    """Writes to a `Topic` from a thread, and remembers which numbers Kafka acknowledged."""

    def __init__(self, topic, per_second=500, width=100, key=int, idempotent=True):
        self._idempotent = idempotent  # Or its retries may double records. But an unclean election may stop it.
        self.acknowledged = set()
        self._topic = topic
        self._per_tick = per_second // 20
        self._width = width
        self._key = key
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def close(self):
        self._stopped.set()
        self._thread.join()

    def _write(self):
        config = {"topic.metadata.refresh.interval.ms": 1000, "reconnect.backoff.max.ms": 500, "log_level": 0}
        producer = self._topic.producer(**config, **{"enable.idempotence": self._idempotent})

        def delivered(error, message):
            if not error:
                self.acknowledged.add(int(message.value()))

        number = 0
        while not self._stopped.wait(0.05):
            for _ in range(self._per_tick if len(producer) < 5000 else 0):
                producer.produce(
                    self._topic.name, str(number).zfill(self._width), str(self._key(number)), on_delivery=delivered
                )
                number += 1
            producer.poll(0)
        producer.flush(60)
