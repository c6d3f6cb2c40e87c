"""Every common column type of PostgreSQL and MariaDB, through Debezium, in a snapshot and from the log.

Each value must equal the one that the database was given. Only one that Spark cannot hold may make its record bad.
"""

from collections import Counter
from contextlib import ExitStack
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from spark_kafka_source.testing import LocalKafka

from ..support.apicurio import apicurio
from ..support.connect import rows
from ..support.waiting import wait_for
from .databases import JSON_CONVERTER, connect, for_mariadb, for_postgres, mariadb, postgres

BAD = "bad"
CLOCK, UUID = "INTERVAL DAY TO SECOND", "00000000-0000-4000-8000-000000000001"
MOMENT = datetime(2026, 1, 31, 12, 30, 1, 123456)
DAYS = {"'2026-01-31'": MOMENT.date(), "'1969-12-31'": date(1969, 12, 31), "'9999-12-31'": date.max}
MICROS = {f"'{each}'": each for each in (MOMENT, datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(1970, 1, 21))}
SECONDS = {f"'{each}'": each for each in (MOMENT.replace(microsecond=0), datetime(1900, 1, 1))}
ENDLESS = {"'infinity'": BAD, "'-infinity'": BAD}
MONEY = {text: Decimal(text) for text in ("-12.34", "0.00", "9999999999.99")}
# By the database's type: the DDL and the unit for JSON without a schema, and literals with their values.
SHARED = {
    "smallint": ("SMALLINT", {"-32768": -32768}),
    "integer": ("INT", {"2147483647": 2**31 - 1}),
    "bigint": ("BIGINT", {"-9223372036854775808": -(2**63)}),
    "decimal(12,2)": ("DECIMAL(12,2)", MONEY),
    "decimal(38,0)": ("DECIMAL(38,0)", {"9" * 38: 10**38 - 1}),
    "double precision": ("DOUBLE", {"0.1": 0.1, "-1e300": -1e300}),
    "varchar(20)": ("STRING", {"'é€😀\"'": 'é€😀"', "''": ""}),
    "text": ("STRING", {"'text'": "text"}),
    "date": ("DATE", DAYS),
    "time(6)": (f"{CLOCK}=microseconds", {"'09:30:00.000001'": timedelta(hours=9.5, microseconds=1)}),
}
POSTGRES = SHARED | {
    "real": ("FLOAT", {"0.5": 0.5}),
    "boolean": ("BOOLEAN", {"true": True, "false": False}),
    "numeric": ("DECIMAL(38,18)", {"1.5": Decimal("1.5"), "1e-19": BAD, "1e30": BAD}),
    "money": ("DECIMAL(19,2)", {"12.34": Decimal("12.34")}),
    "date ": ("DATE", ENDLESS),
    "time(0)": (f"{CLOCK}=milliseconds", {"'09:30'": timedelta(hours=9.5), "'24:00'": timedelta(1)}),
    "timestamp": ("TIMESTAMP_NTZ=microseconds", MICROS | ENDLESS),
    "timestamp(0)": ("TIMESTAMP_NTZ=milliseconds", SECONDS | ENDLESS),
    "timestamptz": ("TIMESTAMP", {f"'{MOMENT}+02'": MOMENT.replace(hour=10, tzinfo=UTC)} | ENDLESS),
    "interval": (f"{CLOCK}=microseconds", {"'3 days 1 hour'": timedelta(3, 3600), "'-1 second'": timedelta(0, -1)}),
    "bytea": ("BINARY", {"'\\x00ff'": b"\0\xff"}),
    "bit(12)": (None, {"B'101010111100'": b"\x0a\xbc", "B'000000000001'": b"\0\1"}),
    "uuid": ("STRING", {f"'{UUID}'": UUID}),
    "jsonb": ("STRING", {"""'{"a": [1, null]}'""": '{"a": [1, null]}'}),
    "inet": ("STRING", {"'192.0.2.1'": "192.0.2.1"}),
    "integer[]": ("ARRAY<INT>", {"'{1,NULL}'": [1, None], "'{}'": []}),
    "text[]": ("ARRAY<STRING>", {"'{a,b}'": ["a", "b"]}),
    "date[]": ("ARRAY<DATE>", {"'{2026-01-31}'": [MOMENT.date()]}),
    "numeric(4,1)[]": ("ARRAY<DECIMAL(4,1)>", {"'{1.5}'": [Decimal("1.5")]}),
}
MARIADB = SHARED | {
    "boolean": ("BOOLEAN", {"true": True, "false": False}),
    "tinyint unsigned": ("SMALLINT", {"255": 255}),
    "int unsigned": ("BIGINT", {"4294967295": 2**32 - 1}),
    "bigint unsigned": (None, {str(2**64 - 1): 2**64 - 1, "1": 1}),
    "float": ("DOUBLE", {"0.5": 0.5}),
    "year": ("INT", {"2026": 2026}),
    "time": (f"{CLOCK}=microseconds", {"'838:00:00'": timedelta(hours=838), "'-01:00:00'": timedelta(hours=-1)}),
    "datetime(6)": ("TIMESTAMP_NTZ=microseconds", MICROS),
    "datetime": ("TIMESTAMP_NTZ=milliseconds", SECONDS),
    "timestamp(6) null": ("TIMESTAMP", {f"'{MOMENT}'": MOMENT.replace(tzinfo=UTC)}),
    "blob": ("BINARY", {"x'00ff'": b"\0\xff"}),
    "bit(1)": ("BOOLEAN", {"1": True}),
    "bit(12)": (None, {"b'101010111100'": b"\x0a\xbc", "b'1'": b"\0\1"}),
    "enum('calm','cross')": ("STRING", {"'cross'": "cross"}),
    "set('a','b')": ("STRING", {"'a,b'": "a,b"}),
    "json": ("STRING", {"""'{"a": 1}'""": '{"a": 1}'}),
}


class Table:
    """A column for each type, and a row for each value. Only a schema can tell how to read a type without DDL."""

    def __init__(self, kinds):
        self.kinds = {f"c{n}": kind for n, kind in enumerate(kinds)}
        declared = {name: kinds[kind][0].partition("=") for name, kind in self.kinds.items() if kinds[kind][0]}
        self.ddl = ", ".join(["id INT", *(f"{name} {ddl}" for name, (ddl, _, _) in declared.items())])
        self.units = ", ".join(f"{name}={unit}" for name, (_, _, unit) in declared.items() if unit)
        self.cases = [(name, *case) for name, kind in self.kinds.items() for case in kinds[kind][1].items()]

    def creation(self):
        return f"CREATE TABLE t (id integer PRIMARY KEY, {', '.join(f'{n} {k}' for n, k in self.kinds.items())});"

    def inserts(self, first):
        numbered = enumerate(self.cases, first)
        return "".join(f"INSERT INTO t (id, {name}) VALUES ({n}, {literal});" for n, (name, literal, _) in numbered)

    def verdicts(self, values, kind, **options):
        ids = [row["id"] for row in rows(values, kind, **options | {"columns": "value.id", "mode": "failfast"})]
        for number, row in zip(ids, rows(values, kind, **options), strict=True):
            name, literal, expected = self.cases[number % len(self.cases)]
            fields = {key: own for key, own in (row["value"] or {}).items() if own is not None and key != "id"}
            if row["error"] or name in row["value"]:
                right = bool(row["error"]) if expected == BAD else fields == {name: expected}
                yield (
                    ("bad" if row["error"] else "equal")
                    if right
                    else (self.kinds[name], literal, row["error"] or fields)
                )


def soak(directory):
    with ExitStack() as stack:
        (directory / "registry").mkdir()
        kafka, url = stack.enter_context(LocalKafka()), stack.enter_context(apicurio(directory / "registry"))
        avro = {"": "io.apicurio.registry.utils.converter.AvroConverter", ".apicurio.registry.auto-register": "true"}
        avro |= {".apicurio.registry.url": url.replace("ccompat/v7", "registry/v2")}
        avro |= {".apicurio.registry.as-confluent": "true", ".apicurio.registry.use-id": "contentId"}
        avro |= {".apicurio.registry.headers.enabled": "false"}
        converters = {"wrapped": {}, "bare": {"": JSON_CONVERTER, ".schemas.enable": "false"}, "avro": avro}
        (pg_port, pg), (maria_port, maria) = stack.enter_context(postgres()), stack.enter_context(mariadb())
        tables, connectors, topics = {pg: Table(POSTGRES), maria: Table(MARIADB)}, {}, {}
        for number, (form, converter) in enumerate(converters.items()):
            own = {f"value.converter{name}": value for name, value in converter.items()}
            own["column.propagate.source.type"] = ".*"
            connectors[f"pg_{form}"] = for_postgres(pg_port, f"pg_{form}") | own
            connectors[f"maria_{form}"] = for_mariadb(maria_port, f"maria_{form}", number) | own
            topics |= {f"pg_{form}.public.t": (tables[pg], form), f"maria_{form}.shop.t": (tables[maria], form)}
        for topic in topics:
            kafka.create_topic(topic)
        for sql, table in tables.items():
            sql(table.creation() + table.inserts(0))

        def await_rounds(count):
            wait_for(
                lambda: all(kafka.end_offsets(t)[0] >= count * len(own.cases) for t, (own, _) in topics.items()), 300
            )

        stack.enter_context(connect(kafka, directory, **connectors))
        await_rounds(1)
        for sql, table in tables.items():
            sql(table.inserts(len(table.cases)))
        await_rounds(2)
        counts = Counter()
        for topic, (table, form) in topics.items():
            values = [record.value for record in kafka.consume(topic)]
            options = {"avro": {"schemaRegistry.url": url}, "bare": {"schema": table.ddl, "timestampUnit": table.units}}
            for verdict in table.verdicts(values, "avro" if form == "avro" else "json", **options.get(form, {})):
                counts[verdict if isinstance(verdict, str) else f"{topic} {verdict}"] += 1
    print("Column types:", *(f"{verdict}: {count}" for verdict, count in counts.items()), sep="\n  ")
    assert counts.keys() == {"equal", "bad"}
