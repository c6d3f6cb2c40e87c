"""The job under test: Kafka to Kafka through three sinks. A failed query is logged and started again."""

import sys
from contextlib import suppress
from pathlib import Path

from pyspark.errors import PySparkException

from spark_kafka_source import register
from tests.support.spark import QUICK_JVM, builtin_jars, start_spark

servers, source, timeout, directory = sys.argv[1:]
conf = {
    "spark.deploy.maxExecutorRetries": "-1",
    "spark.executor.memory": "600m",
    "spark.local.dir": directory,
    "spark.speculation": "true",
    "spark.speculation.multiplier": "1.1",
    "spark.speculation.quantile": "0.5",
    "spark.speculation.efficiency.enabled": "false",
    "spark.executor.extraClassPath": ":".join(builtin_jars()),
}
spark = start_spark("local-cluster[2,2,1024]", QUICK_JVM, conf)
register(spark)  # Queries that start at the same moment can corrupt what Spark keeps for a source that it discovered.
connection = {"kafka.bootstrap.servers": servers, "kafka.request.timeout.ms": 5000}


def start(name):
    reading = {"subscribe": source, "startingOffsets": "earliest", "kafka.isolation.level": "read_committed"}
    rows = spark.readStream.format("zkafka").options(**connection, **reading, minPartitions=2).load()
    rows = rows.select("key", "value")
    writer = (rows.dropDuplicates(["value"]) if name == "stateful" else rows).writeStream
    if name == "built-in":
        writer = writer.format("kafka").trigger(processingTime="1 second")  # Or it would take most of the cores.
    else:
        exactly_once = {"kafka.transactional.id": f"{source}-{name}", "kafka.transaction.timeout.ms": timeout}
        writer = writer.format("zkafka").options(**exactly_once)
    return writer.options(**connection, topic=f"{source}-{name}").start(checkpointLocation=f"{directory}/{name}")


queries = {name: start(name) for name in ("plain", "stateful", "built-in")}
while True:
    with suppress(PySparkException):
        spark.streams.awaitAnyTermination(5)
    spark.streams.resetTerminated()
    for name in [name for name, query in queries.items() if not query.isActive]:
        with Path(directory, "failures").open("a") as failures:
            print(name, repr(str(queries[name].exception())[:3000]), file=failures)
        queries[name] = start(name)
