"""zkafka: a Kafka source and sink for Spark, used as `format("zkafka")`."""

from .draining.wait import drain
from .errors import (
    AccessError,
    AuthenticationError,
    CheckpointError,
    ClusterError,
    DataLossError,
    OptionError,
    RecordError,
    TopicNotFoundError,
    ZKafkaError,
)
from .failover.when_active import when_active
from .monitoring.lag import Lag
from .monitoring.listener import LagListener
from .spark.source import register
from .spark.stored import parse_raw
from .version import VERSION

__version__ = VERSION

__all__ = [
    "AccessError",
    "AuthenticationError",
    "CheckpointError",
    "ClusterError",
    "DataLossError",
    "Lag",
    "LagListener",
    "OptionError",
    "RecordError",
    "TopicNotFoundError",
    "ZKafkaError",
    "drain",
    "parse_raw",
    "register",
    "when_active",
]
