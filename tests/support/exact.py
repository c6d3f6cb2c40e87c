"""An exactly-once sink, called as Spark calls it, and stopped where a test wants."""

import uuid
from contextlib import closing
from types import SimpleNamespace
from unittest import mock

import pyarrow as pa
from pyspark import TaskContext

from spark_kafka_source.client.cluster import Cluster
from spark_kafka_source.options.sink import parse
from spark_kafka_source.transactions import protocol
from spark_kafka_source.transactions.broker import Broker
from spark_kafka_source.transactions.names import Names

from .sinks import consumed, numbered, sink_options, writer_for
from .topics import unique


class Sink:
    """Task t of batch b writes the values 100 b + 10 t and the next, unless `other` says that they differ."""

    def __init__(self, topic, name=None, **options):
        self.topic, self.names = topic, Names(name or unique("sink"))
        self.options = sink_options(topic, **{"kafka.transactional.id": self.names.sink} | options)
        self.settings = parse(self.options, ["value"])
        self.query, self.run = "query", uuid.uuid4()
        self.connect = False

    def restart(self):
        self.run = uuid.uuid4()
        return self

    def plan(self):
        self.job = uuid.uuid4()
        self.writer = writer_for(self.options, pa.table(numbered(1)).schema)
        return self.writer

    def task(self, batch, task, attempt=0, other=False, writer=None, then=lambda: None):
        def batches():
            yield pa.record_batch(numbered(2, start=100 * (batch or 0) + 10 * task + 5 * other))
            then()

        properties = {
            "sql.streaming.queryId": self.query,
            "spark.job.tags": f"spark-session-{self.run}",
            "streaming.sql.batchId": str(batch),
        }
        if batch is None:
            del properties["sql.streaming.queryId"], properties["streaming.sql.batchId"]
        if self.connect:
            properties["spark.job.tags"] += f",SparkConnect_OperationTag_User__Session_{self.run}_Operation_{self.job}"
        context = SimpleNamespace(
            partitionId=lambda: task,
            attemptNumber=lambda: attempt,
            getLocalProperty=properties.get,
        )
        with mock.patch.object(TaskContext, "get", return_value=context):
            return (writer or self.writer).write(batches())

    def prepare(self, batch, tasks=2, **how):
        self.plan()
        return [self.task(batch, task, **how) for task in range(tasks)]

    def write(self, batch, tasks=2, **how):
        messages = self.prepare(batch, tasks, **how)
        self.writer.commit(messages)

    def ask(self, request):
        with closing(Cluster(self.settings.connection)) as cluster:
            return Broker(cluster, self.settings.producer, 60).answer(request)

    def commit_until(self, messages, kind):
        """Stops before the first request of that kind. Returns it, and a function that goes on."""
        steps = protocol.commit([message.report for message in messages])
        request = next(steps)
        while not isinstance(request, kind):
            request = steps.send(self.ask(request))

        def go_on(request=request):
            try:
                while True:
                    request = steps.send(self.ask(request))
            except StopIteration:
                pass

        return request, go_on

    def visible(self):
        return sorted(int(message.value()) for message in consumed(self.topic))


def rows_of(*batches, tasks=2):
    return [100 * batch + 10 * task + row for batch in batches for task in range(tasks) for row in range(2)]
