"""The job under test: Kafka to Kafka through three sinks. A failed query is logged and started again."""

import sys
import threading
from pathlib import Path

from pyspark.errors import PySparkException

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
connection = {"kafka.bootstrap.servers": servers, "kafka.request.timeout.ms": 5000}


def keep_running(name):
    reading = {"subscribe": source, "startingOffsets": "earliest", "kafka.isolation.level": "read_committed"}
    exactly_once = {"kafka.transactional.id": f"{source}-{name}", "kafka.transaction.timeout.ms": timeout}
    while True:
        try:
            rows = spark.readStream.format("zkafka").options(**connection, **reading, minPartitions=2).load()
            rows = rows.select("key", "value")
            rows = rows.dropDuplicates(["value"]) if name == "stateful" else rows
            writer = rows.writeStream.format("kafka") if name == "built-in" else rows.writeStream.format("zkafka")
            writer = writer.options(
                **connection, topic=f"{source}-{name}", **({} if name == "built-in" else exactly_once)
            )
            writer.start(checkpointLocation=f"{directory}/{name}").awaitTermination()
        except PySparkException as error:
            with Path(directory, "failures").open("a") as failures:
                print(name, repr(str(error)[:3000]), file=failures)


for each in "plain", "stateful", "built-in":
    threading.Thread(target=keep_running, args=(each,)).start()
