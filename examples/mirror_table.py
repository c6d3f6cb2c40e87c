"""Keeps a Parquet table equal to a database's, from Debezium's change feed. Run it again to catch up.

python examples/mirror_table.py localhost:9092 shop.public.orders /data

The table's key is `id`. Each batch writes a whole new version, as `table/version=N`. With Delta or Iceberg, replace
that step with MERGE.
"""

import sys
from pathlib import Path

from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as f


def latest(spark, directory, before=sys.maxsize):
    """The table's last whole version, or None."""
    written = (int(mark.parent.name.partition("=")[2]) for mark in Path(directory).glob("table/version=*/_SUCCESS"))
    version = max((number for number in written if number < before), default=None)
    return None if version is None else spark.read.parquet(f"{directory}/table/version={version}")


def run(spark, servers, topic, directory):
    changes = (
        spark.readStream.format("zkafka")
        .option("kafka.bootstrap.servers", servers)
        .option("subscribe", topic)
        .option("startingOffsets", "earliest")
        .option("valueFormat", "json")
        .option("changeFeed", "debezium")
        .option("columns", "value, op, offset")
        .load()
    )

    def apply(batch, batch_id):
        batch.persist()
        if batch.where("op = 't'").count():
            raise RuntimeError("The table was truncated. Take a new snapshot, into a new directory.")
        # All changes of one key lie in one partition, in order.
        place = f.row_number().over(Window.partitionBy("value.id").orderBy(f.desc("offset")))
        last = batch.withColumn("place", place).where("place = 1")
        rows = last.where("op != 'd'").select("value.*")
        # A replayed batch starts from the same version as it did before.
        if (table := latest(batch.sparkSession, directory, before=batch_id)) is not None:
            untouched = table.join(last.select("value.id"), "id", "left_anti")
            rows = rows.unionByName(untouched, allowMissingColumns=True)
        rows.write.parquet(f"{directory}/table/version={batch_id}", mode="overwrite")
        batch.unpersist()

    writer = changes.writeStream.foreachBatch(apply).trigger(availableNow=True)
    writer.start(checkpointLocation=f"{directory}/checkpoint").awaitTermination()


if __name__ == "__main__":
    run(SparkSession.builder.getOrCreate(), *sys.argv[1:])
