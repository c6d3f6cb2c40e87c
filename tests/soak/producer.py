"""Tasks write through a proxy, while leaders are killed and replies are cut."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from ..support.elections import partitions_of
from ..support.proxy import Proxy
from ..support.sinks import assert_once_and_in_order, numbered, write
from ..support.topics import Topic
from ..support.waiting import wait_for

WEIGHTS = {"kill_leader": 3, "cut": 40, "lose_replies": 50, "drop_silently": 7}
ROWS, PATIENCE = 2000, 240


def soak(kafka, *, seed, count):
    rng, stopped, tasks = random.Random(seed), threading.Event(), 0
    topic = Topic(kafka, 6, replicas=3, config={"min.insync.replicas": 2})
    kinds = [*WEIGHTS, *rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=count - len(WEIGHTS))]
    with closing(Proxy(kafka.bootstrap_servers, delay=0.002)) as proxy, ThreadPoolExecutor(1) as pool:
        options = {"kafka.bootstrap.servers": proxy.servers, "kafka.batch.size": 500, "kafka.request.timeout.ms": 2000}

        def write_on():
            nonlocal tasks
            while not stopped.is_set():
                write(topic, numbered(ROWS, 20, tasks * ROWS), **options)
                tasks += 1

        def await_a_task():
            before = tasks
            wait_for(lambda: tasks > before or (writing.done() and writing.result()), PATIENCE)

        writing = pool.submit(write_on)
        try:
            for number, kind in enumerate(kinds, 1):
                print(f"producer fault {number} of {count}: {kind}", flush=True)
                stopped.wait(rng.uniform(0, 0.2))  # So that faults do not all come at the start of a task.
                if kind == "kill_leader":
                    wait_for(lambda: {len(p["isr_nodes"]) for p in partitions_of(topic)} == {3}, PATIENCE)
                    kafka.kill_broker(leader := rng.choice(wait_for(lambda: partitions_of(topic)))["leader_id"])
                    await_a_task()
                    await_a_task()
                    kafka.start_brokers(leader)
                elif kind == "lose_replies":
                    proxy.swallowed["Produce"] += rng.randint(1, 3)
                else:
                    (proxy.cut if kind == "cut" else proxy.forget)()
                await_a_task()
        finally:
            stopped.set()
        writing.result()
    assert_once_and_in_order(topic, tasks * ROWS)
    print(f"{dict(Counter(kinds))}: {tasks * ROWS} records written, none lost, doubled or out of order")
