"""A real Kafka cluster on this machine, for tests and demos."""

from .local_kafka import Broker, LocalKafka

__all__ = ["Broker", "LocalKafka"]
