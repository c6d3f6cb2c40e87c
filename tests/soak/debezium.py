"""Debezium, in Kafka Connect, follows a real PostgreSQL. The example's table must then equal the database's."""

import getpass
import json
import os
import random
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from pathlib import Path

import javaproperties

from examples import mirror_table
from spark_kafka_source.testing import LocalKafka, jars

from ..support.secured import free_ports
from ..support.spark import QUICK_JVM, start_spark
from ..support.waiting import wait_for

TABLE = """CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE TABLE orders (
    id int PRIMARY KEY, price numeric(12,2), ratio numeric, day date, clock time, millis timestamp(3), micros timestamp,
    zoned timestamptz, doc jsonb, code uuid, mood mood, blob bytea, days date[], essay text
);
ALTER TABLE orders ALTER essay SET STORAGE EXTERNAL, REPLICA IDENTITY FULL;"""
# Each column as the same text, from PostgreSQL and from Spark.
TEXTS = {
    "id": ("id::text", "string(id)"),
    "price": ("price::text", "string(price)"),
    "ratio": ("ratio::numeric(38,18)::text", "string(ratio)"),
    "day": ("day::text", "string(day)"),
    "clock": (
        "(extract(epoch FROM clock) * 1e6)::bigint::text",
        "string(bigint(CAST(clock AS DECIMAL(20,6)) * 1000000))",
    ),
    **{
        name: (f"(extract(epoch FROM {name}) * 1e6)::bigint::text", f"string(unix_micros(timestamp({name})))")
        for name in ("millis", "micros", "zoned")
    },
    **{name: (f"{name}::text", name) for name in ("doc", "code", "mood", "essay", "added")},
    "blob": ("upper(encode(blob, 'hex'))", "hex(blob)"),
    "days": ("array_to_string(days, ',')", "array_join(days, ',')"),
}


@contextmanager
def postgres():
    """Gives its port, and a function that runs SQL. It refuses to run as root."""
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    [port], user = free_ports(1), "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as home:
        shutil.chown(home, user or getpass.getuser())
        own = {"user": user, "cwd": home, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run([tools / "initdb", "-U", "shop", "-A", "trust", "-E", "UTF8", "data"], check=True, **own)
        flags = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", home, "-c", "wal_level=logical"]
        client = [tools / "psql", "-XqAt", "-vON_ERROR_STOP=1", f"postgresql://shop@127.0.0.1:{port}/postgres"]
        with subprocess.Popen([tools / "postgres", *flags], **own) as server:
            try:
                wait_for(lambda: subprocess.run([*client, "-c", ""], capture_output=True).returncode == 0)
                yield (
                    port,
                    lambda sql: subprocess.run(client, input=sql, stdout=subprocess.PIPE, text=True, check=True).stdout,
                )
            finally:
                server.terminate()


@contextmanager
def connect(kafka, port, directory):
    [archive] = jars.resolve("io.debezium:debezium-connector-postgres:3.1.3.Final:tar.gz:plugin").iterdir()
    with tarfile.open(archive) as plugin:
        plugin.extractall(directory / "plugins", filter="data")
    parts = (f"org.apache.kafka:{name}:3.9.1" for name in ("connect-runtime", "connect-json", "kafka-clients"))
    converter = "org.apache.kafka.connect.json.JsonConverter"
    worker = {"bootstrap.servers": kafka.bootstrap_servers, "key.converter": converter, "value.converter": converter}
    worker |= {"offset.storage.file.filename": str(directory / "offsets"), "plugin.path": str(directory / "plugins")}
    worker |= {"listeners": f"http://127.0.0.1:{free_ports(1)[0]}"}
    connector = {"name": "shop", "connector.class": "io.debezium.connector.postgresql.PostgresConnector"}
    connector |= {"database.hostname": "127.0.0.1", "database.port": str(port), "database.user": "shop"}
    connector |= {"database.dbname": "postgres", "topic.prefix": "shop", "plugin.name": "pgoutput"}
    connector |= {"skipped.operations": "none"}
    for name, settings in ("worker", worker), ("connector", connector):
        (directory / f"{name}.properties").write_text(javaproperties.dumps(settings))
    command = [jars.java(), *QUICK_JVM.split(), "-cp", jars.resolve(*parts) / "*"]
    command += ["org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties", "connector.properties"]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def values(rng):
    moment = f"timestamp '1960-01-01' + {rng.randrange(4 * 10**15)} * interval '1 microsecond'"
    columns = {
        "price": str(Decimal(rng.randint(-(10**11), 10**11)).scaleb(-2)),
        "ratio": f"{Decimal(rng.randint(-(10**15), 10**15)).scaleb(-rng.randrange(19)):f}",
        "day": f"({moment})::date",
        "clock": f"({moment})::time",
        **dict.fromkeys(("millis", "micros", "zoned"), moment),
        "doc": """'{"é": [1, null]}'""",
        "code": "gen_random_uuid()",
        "mood": rng.choice(["'calm'", "'cross'"]),
        "blob": f"'\\x{rng.randbytes(5).hex()}'",
        "days": f"ARRAY[({moment})::date, '1969-12-31']",
        "essay": f"repeat('{rng.random()}', 500)",
    }
    return {name: rng.choice([text] * 9 + ["NULL"]) for name, text in columns.items()}


def change(rng):
    row, own = rng.randrange(200), values(rng)
    some = ", ".join(f"{name} = {own[name]}" for name in rng.sample(list(own), 2))
    insert = (
        f"INSERT INTO orders (id, {', '.join(own)}) VALUES ({row}, {', '.join(own.values())}) ON CONFLICT DO NOTHING;"
    )
    others = f"DELETE FROM orders WHERE id = {row};", f"UPDATE orders SET id = {rng.randrange(10**9)} WHERE id = {row};"
    return rng.choice([insert] * 4 + [f"UPDATE orders SET {some} WHERE id = {row};"] * 4 + list(others))


def soak(directory, seed):
    rng, topic = random.Random(seed), "shop.public.orders"
    with ExitStack() as stack:
        kafka, (port, sql) = stack.enter_context(LocalKafka()), stack.enter_context(postgres())
        spark = stack.enter_context(start_spark(java_options=QUICK_JVM))
        kafka.create_topic(topic, 3)
        sql(TABLE + "".join(change(rng) for _ in range(100)))
        stack.enter_context(connect(kafka, port, directory))
        wait_for(lambda: sum(kafka.end_offsets(topic).values()), 240)

        def feed(**more):
            options = {"kafka.bootstrap.servers": kafka.bootstrap_servers, "subscribe": topic, "valueFormat": "json"}
            return spark.read.format("zkafka").options(**options, changeFeed="debezium", **more).load()

        def settle(mark):
            """One producer writes in order, but to several partitions."""
            sql(f"INSERT INTO orders (id) SELECT generate_series({-20 * mark}, {-20 * mark + 19})")
            marks = f"value.id BETWEEN {-20 * mark} AND {-20 * mark + 19}"
            wait_for(lambda: feed(columns="op", where=marks, unavailableValues="null").count() == 20, 240)

        for number in 1, 2, 3:
            if number == 2:
                sql("ALTER TABLE orders ADD added text; UPDATE orders SET added = 'new' WHERE id % 2 = 0")
            sql("".join(change(rng) for _ in range(500)))
            settle(number)
            mirror_table.run(spark, kafka.bootstrap_servers, topic, directory)
            theirs, ours = zip(*(pair for name, pair in TEXTS.items() if name != "added" or number > 1), strict=True)
            stored = json.loads(sql(f"SELECT json_agg(json_build_array({', '.join(theirs)})) FROM orders"))
            mirrored = [list(row) for row in mirror_table.latest(spark, directory).selectExpr(*ours).collect()]
            assert sorted(mirrored, key=lambda row: row[0]) == sorted(stored, key=lambda row: row[0])

        sql("ALTER TABLE orders REPLICA IDENTITY DEFAULT; UPDATE orders SET price = 1; TRUNCATE orders")
        settle(4)
        lacking = feed(unavailableValues="null").where("size(unavailable) > 0").select("value.essay", "unavailable")
        essays = sum(row[list(TEXTS).index("essay")] is not None for row in stored)
        assert lacking.collect() == [(None, ["essay"])] * essays != []
        assert feed(mode="permissive").where("error IS NOT NULL").count() == essays
        ops = dict(feed(unavailableValues="null").groupBy("op").count().collect())
        assert ops.keys() == set("crudt")
        print(f"Debezium: {ops}; the mirror equalled the table of {len(stored)} rows after each of three runs.")
