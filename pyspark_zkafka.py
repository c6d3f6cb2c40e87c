"""Spark imports every top-level `pyspark_*` module and registers its `DefaultSource`."""

from spark_kafka_source.spark.source import KafkaSource as DefaultSource

__all__ = ["DefaultSource"]
